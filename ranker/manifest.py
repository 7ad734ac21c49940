"""A model's manifest. It can be read without importing torch."""

from pathlib import Path
from typing import Any

from ..storage.manifest import read_manifest

FORMAT = 1


def model_manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder, "model", FORMAT)
