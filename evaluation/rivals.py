"""The models that `evaluate --with` trains beside the workspace's own. Each is a change of settings."""

from typing import Any

from ..engine.settings import Settings, parse_assignment
from ..storage.errors import UserError

LONG = 100  # events that DIN and DIEN read as a long history


def _baseline(interest: str, history: str = "none") -> dict[str, Any]:
    return {"ranker.model": "glsm", "ranker.interest": interest, "retrieval.history": history}


RIVALS: dict[str, dict[str, Any]] = {
    "glsm": {"ranker.model": "glsm", "ranker.interest": "glsm"},
    "groves": {"ranker.model": "groves"},
    "ftrl": {"ranker.model": "ftrl"},
    "din": _baseline("din"),
    "dien": _baseline("dien"),
    "sim": _baseline("sim", "category"),
    "din-long": _baseline("din") | {"ranker.short_term": LONG},
    "dien-long": _baseline("dien") | {"ranker.short_term": LONG},
    "sim-long": _baseline("sim", "category") | {"ranker.short_term": 0},
    "short-only": {"retrieval.history": "none"},
    "long-only": {"ranker.short_term": 0},
    "as-written": {"ranker.attention": "linear", "ranker.fusion": "softmax_gate"},
}


def changes_of(rival: str) -> dict[str, Any]:
    """`rival` is a name, a `key=value`, or several of these joined by commas."""
    changes: dict[str, Any] = {}
    for part in map(str.strip, rival.split(",")):
        if "=" not in part and part.lower() not in RIVALS:
            raise UserError(
                f"There is no model called {part!r}. --with takes {', '.join(RIVALS)}, or a setting such as "
                "retrieval.hops=1."
            )
        changes |= dict([parse_assignment(part)]) if "=" in part else RIVALS[part.lower()]
    for key in changes:
        if key.split(".")[0] in ("events", "scenes", "funnel"):
            raise UserError(f"--with cannot change {key}, which is the same for all models of a run. Use --set.")
    return changes


def name_of(settings: Settings) -> str:
    return settings.ranker.interest if settings.ranker.model == "glsm" else settings.ranker.model
