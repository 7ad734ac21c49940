"""The one way in which kernels are compiled."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads can run them side by side.

    Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
    """
    return cast(F, update_wrapper(_Kernel(function), function))


class _Kernel:
    """Stands in for numba's dispatcher, so that a command which runs no kernel does not import numba."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        options = {"reassoc", "contract", "nsz", "arcp"}
        return numba.njit(cache=True, nogil=True, fastmath=options, error_model="numpy")(self._function)

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """What numba asks for when one kernel calls another."""
        return self._dispatcher._numba_type_
