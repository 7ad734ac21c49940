"""The JSON file in which a stored thing names its kind, its format version and what it was made from."""

import json
from pathlib import Path
from typing import Any

from .atomic import write_text
from .errors import UserError

MANIFEST = "manifest.json"


def write_manifest(folder: Path, kind: str, version: int, fields: dict[str, Any]) -> None:
    write_text(folder / MANIFEST, json.dumps({"kind": kind, "format": version, **fields}, indent=1))


def read_manifest(folder: Path, kind: str, version: int) -> dict[str, Any]:
    """Read the manifest of `folder`, refusing another kind, or a format newer than `version`."""
    fields: dict[str, Any] = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if fields.get("kind") != kind:
        raise UserError(f"{folder} is not a glsm {kind}. Name another folder.")
    if fields["format"] > version:
        raise UserError(
            f"The {kind} in {folder} has format {fields['format']}, and this glsm reads up to {version}. Upgrade glsm."
        )
    return fields
