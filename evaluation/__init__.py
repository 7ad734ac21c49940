"""Measuring rankers and the funnel on held-out time, and experiments on live traffic."""

from .evaluating import evaluate, held_out_lists

__all__ = ["evaluate", "held_out_lists"]
