"""glsm: a graph-backed recommendation engine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .engine.engine import Engine
    from .storage.cluster import ray_cluster
    from .storage.errors import GlsmError, UserError

__all__ = ["Engine", "GlsmError", "UserError", "ray_cluster"]

_HOMES = {
    "Engine": ".engine.engine",
    "GlsmError": ".storage.errors",
    "UserError": ".storage.errors",
    "ray_cluster": ".storage.cluster",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glsm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
