"""Write docs/settings.md from the settings classes: `python scripts/settings_page.py`."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from glsm.engine.settings import Settings
from glsm.storage.settings import Section

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
OPENING = """<!-- Written by scripts/settings_page.py. -->
# Settings

Settings live in the workspace's `glsm.toml`. Unknown keys and values out of range are refused. `--set key=value`
changes one for a run, as does `Engine(path, settings={"key": value})`.

```toml
seed = 1

[retrieval]
hops = 1
```

A change to `seed`, `events`, `scenes`, `embedding` or `retrieval` takes effect at the next `glsm build`. A model keeps
the `ranker` and `retrieval` settings that it was trained with, until the next `glsm train`.
[experiments.md](experiments.md) describes `[experiments]`.
"""


def table(section):
    yield "| key | default | meaning |\n|---|---|---|"
    for name, field in section.model_fields.items():
        if not isinstance(field.default, Section):
            default = "" if field.default in (None, "", (), {}) else f"`{json.dumps(field.default)}`"
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            meaning = field.description.rstrip(".") + "." + f" One of `{'`, `'.join(choices)}`." * bool(choices)
            yield f"| `{name}` | {default} | {meaning} |"


def page():
    lines = [OPENING, *table(Settings)]
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, Section) and name != "experiments":
            lines += [f"\n## [{name}]\n", *table(field.annotation)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
