"""The executor on Ray. Work goes out as a pickled function, so the cluster's nodes need no file of the workspace."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, TypeVar, cast
from uuid import uuid4

import numpy as np
import ray
from ray import cloudpickle
from ray.exceptions import RayError

from .arrays import Array
from .errors import GlsmError
from .executor import Team

T = TypeVar("T")
R = TypeVar("R")

RETRIES = 3  # of a task, or of a training run, whose worker died
MOST_TRAINERS = 8  # each takes its share of a step of 128 lists, and a smaller share would not pay for the exchange

_unpacked: dict[str, Any] = {}  # in a worker: the function of the latest call


class RayExecutor:
    def in_shards(self, work: Callable[[T], R], shards: Sequence[T]) -> list[R]:
        task, parcel = ray.remote(max_retries=RETRIES, scheduling_strategy="SPREAD")(_run), _Parcel(work)
        with _plain_errors(RayError):
            return [_outcome(done) for done in ray.get([task.remote(parcel, pickle.dumps(one)) for one in shards])]

    def in_team(self, work: Callable[[Team], R]) -> R:
        from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
        from ray.train.torch import TorchConfig, TorchTrainer

        nodes = sum(node["Alive"] and node["Resources"].get("CPU", 0) >= 1 for node in ray.nodes())
        trainer = TorchTrainer(
            _run_as_member,
            train_loop_config={"parcel": _Parcel(work)},
            torch_config=TorchConfig(backend="gloo"),  # the one that adds up sparse gradients
            scaling_config=ScalingConfig(
                num_workers=(1, max(1, min(nodes, MOST_TRAINERS))), placement_strategy="SPREAD"
            ),
            # No checkpoint is written. A run whose worker dies starts again, and its seed gives the same result.
            run_config=RunConfig(
                name=f"glsm-{uuid4().hex[:8]}",
                storage_path=ray.get_runtime_context().worker.node.get_session_dir_path(),
                failure_config=FailureConfig(max_failures=RETRIES),
            ),
        )
        with _plain_errors(TrainingFailedError):
            return cast(R, _outcome(trainer.fit().return_value))


class _Parcel:
    """A function in Ray's object store. Its arrays are stored once on a node, and all workers there map them."""

    def __init__(self, work: Callable[..., Any]) -> None:
        buffers: list[pickle.PickleBuffer] = []
        text = cloudpickle.dumps(work, protocol=5, buffer_callback=buffers.append)
        self.name, self.stored = uuid4().hex, ray.put((text, [np.asarray(buffer.raw()) for buffer in buffers]))

    def opened(self) -> Any:
        if self.name not in _unpacked:
            _unpacked.clear()
            text, arrays = ray.get(self.stored)
            _unpacked[self.name] = pickle.loads(text, buffers=map(_unlocked, arrays))
        return _unpacked[self.name]


def _unlocked(array: Array) -> Array:
    """The same memory without Ray's read-only flag, for which numba would compile every kernel a second time."""
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, keeps=array))


def _run(parcel: _Parcel, argument: bytes) -> bytes:
    """glsm's own errors come back as values: they would not go away on a second try."""
    try:
        return pickle.dumps(parcel.opened()(pickle.loads(argument)))
    except GlsmError as error:
        return pickle.dumps(error)


def _run_as_member(config: dict[str, _Parcel]) -> bytes:
    from ray.train import get_context

    team = Team(get_context().get_world_rank(), get_context().get_world_size())
    return _run(config["parcel"], pickle.dumps(team))


def _outcome(result: bytes) -> Any:
    if isinstance(value := pickle.loads(result), GlsmError):
        raise value
    return value


@contextmanager
def _plain_errors(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise GlsmError(
            f"The work failed on the Ray cluster. Does every node have this glsm installed?\n{error}"
        ) from error
