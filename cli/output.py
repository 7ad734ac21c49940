"""Results on standard output. Users' text stays text: it is not read as markup, and control characters are escaped."""

import json
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any


def plain(value: object, lines: bool = False) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "".join(c if c.isprintable() or (lines and c == "\n") else repr(c)[1:-1] for c in str(value))


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def print_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> None:
    """Aligned columns that are never wrapped or cut, so an id can be copied. A column of nothing is left out."""
    from rich.cells import cell_len

    rows = list(rows)
    names = [name for name in columns or (rows[0] if rows else ()) if any(row.get(name) is not None for row in rows)]
    cells = [[plain(name) for name in names], *([plain(row.get(name)) for name in names] for row in rows)]
    widths = [max(cell_len(line[i]) for line in cells) for i in range(len(names))]
    numeric = [all(isinstance(row.get(name), int | float | None) for row in rows) for name in names]
    for line in cells if names else ():
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        padded = (gap + cell if right else cell + gap for cell, gap, right in zip(line, gaps, numeric, strict=True))
        print("  ".join(padded).rstrip())


def print_fields(fields: Mapping[str, Any], indent: str = "") -> None:
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        label = plain(name.replace("_", " "))
        if isinstance(value, Mapping) and value:
            print(f"{indent}{label}")
            print_fields(value, indent + "  ")
        else:
            print(f"{indent}{label:<{width}}  {plain(value) if value not in (None, {}) else 'none'}")


def command_line(workspace: Path, *words: str) -> str:
    """A glsm command on this workspace that runs as pasted. `words[0]` may be two words, such as `neo4j stop`."""
    default = Path(os.environ.get("GLSM_WORKSPACE") or "glsm-workspace").absolute()
    named = [] if workspace == default else ["--workspace", str(workspace)]
    return shlex.join(["glsm", *words[0].split(), *named, *words[1:]])
