"""Rankers that need no training. A model has to beat them to be worth its keep."""

from collections.abc import Callable

import numpy as np

from ..storage.arrays import Array
from .inputs import Inputs


def popularity(inputs: Inputs) -> Array:
    """How often the item was chosen lately, by anyone."""
    return np.asarray(inputs.features[:, inputs.names.index("item.hot_3")], np.float64)


def buy_again(inputs: Inputs) -> Array:
    """How often the user chose the item, then its popularity."""
    count = np.round(np.expm1(inputs.features[:, inputs.names.index("user_item.count")], dtype=np.float64))
    return np.asarray(count + 1 / (1 + np.exp(-popularity(inputs))))


RULES_OF_THUMB: dict[str, Callable[[Inputs], Array]] = {"popularity": popularity, "buy_again": buy_again}
