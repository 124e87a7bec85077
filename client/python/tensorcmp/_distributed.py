"""Compares DTensors. One rank compares, and asks the others for one range of elements at a time.

So no rank holds more than a batch of another's shard, and the figures are those of whole tensors.
"""

import collections
import copy
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

from . import _native
from ._loading import FileTensor, TensorFile
from ._operand import on_host, size_of
from ._pairs import is_one_tensor, tensor_of
from ._readers import DistributedTensorError, is_dtensor
from ._trees import children

_P = ParamSpec("_P")
_R = TypeVar("_R")
_OPERANDS = ("actual", "expected", "bound", "baseline", "mask")


def on_every_rank(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Makes the method a collective call once it meets a DTensor."""

    @functools.wraps(method)
    def call(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        __tracebackhide__ = True
        try:
            return method(*arguments, **keywords)
        except DistributedTensorError:
            pass
        result: _R = _call_together(method, inspect.signature(method).bind(*arguments, **keywords))
        return result

    return call


class _Shard(NamedTuple):
    """Describes what one rank has of a tensor."""

    dtype: str
    whole: tuple[int, ...]
    offset: tuple[int, ...]
    shape: tuple[int, ...]
    term: tuple[int, ...]  # Shards that differ in this are summed.


def _map_leaves(value: Any, visit: Callable[[Any], Any]) -> Any:
    if value is None or isinstance(value, TensorFile | FileTensor):
        return value
    nest = None if is_one_tensor(value) else children(value)
    if nest is None:
        return visit(value)
    items = {key: _map_leaves(item, visit) for key, item in nest[1].items()}
    if nest[0] in (Mapping, Sequence):
        return items if nest[0] is Mapping else list(items.values())
    changed = copy.copy(value)
    for name, item in items.items():
        object.__setattr__(changed, name, item)
    return changed


def _read_shard(leaf: Any, ranks: tuple[int, ...]) -> tuple[_native.Tensor, _Shard]:
    """Any other value counts as replicated, so that no rank's own goes unseen."""
    local = leaf.to_local() if is_dtensor(leaf) else leaf
    local = local.wait() if type(local).__name__ == "AsyncCollectiveTensor" else local
    tensor = tensor_of(local, "beside a DTensor", "it")
    if tensor.has_scale:
        raise TypeError("a quantized tensor cannot be compared in one call with a DTensor")
    whole = tuple(leaf.shape if is_dtensor(leaf) else tensor.shape)
    offset, shape, term = [0] * len(whole), list(whole), []
    if is_dtensor(leaf):
        mesh = leaf.device_mesh
        if _ranks_of(leaf) != ranks:
            raise _native.InvalidArgumentError("the DTensors of one call must have the same ranks")
        for placement, count, index in zip(
            leaf.placements, mesh.shape, mesh.get_coordinate(), strict=True
        ):
            kind = type(placement).__name__
            if kind == "Shard":
                axis = placement.dim
                step = -(-shape[axis] // count)
                start = min(index * step, shape[axis])
                offset[axis], shape[axis] = offset[axis] + start, min(step, shape[axis] - start)
            elif kind == "Partial" and placement.reduce_op == "sum":
                term.append(index)
            elif kind != "Replicate":
                raise TypeError(f"the placement {placement!r} is not supported; redistribute it")
    if shape != tensor.shape:
        raise _native.InvalidArgumentError(
            f"a shard is {tensor.shape}, and its placements make it {shape}"
        )
    return tensor, _Shard(tensor.dtype, whole, tuple(offset), tuple(shape), tuple(term))


def _ranks_of(dtensor: Any) -> tuple[int, ...]:
    return tuple(sorted(dtensor.device_mesh.mesh.flatten().tolist()))


@functools.cache
def _host_group(world: Any, ranks: tuple[int, ...]) -> Any:
    is_part = len(ranks) < world.size()
    distributed = sys.modules["torch.distributed"]
    return distributed.new_group(list(ranks), backend="gloo", use_local_synchronization=is_part)


class _Exchange:
    """The first rank sends a tensor's number and a range, and gets those bytes in return."""

    def __init__(self, ranks: tuple[int, ...]) -> None:
        self._torch, self._calls = sys.modules["torch"], sys.modules["torch.distributed"]
        self.ranks, self.rank = ranks, self._calls.get_rank()
        self._group = _host_group(self._calls.group.WORLD, ranks)
        self.tensors: list[_native.Tensor] = []
        self._lock, self._is_closed = threading.Lock(), False

    def share(self, work: Callable[[], Any]) -> list[Any]:
        """Returns each rank's result, or raises on every rank what the first that failed has."""
        __tracebackhide__ = True
        outcomes: list[Any] = [None] * len(self.ranks)
        try:
            own = work()
        except Exception as error:
            own = error
        self._calls.all_gather_object(outcomes, own, self._group)
        # If another rank could not serve, then the first has compared zeros.
        for outcome in [*outcomes[1:], outcomes[0]]:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def fetch(self, rank: int, number: int, first: int, count: int) -> _native.Tensor | None:
        tensor = self.tensors[number]
        if rank == self.rank:
            data = _native.element_bytes(tensor, first, count)
        else:
            data = bytearray(count * size_of(tensor.dtype))
            with self._lock:
                if self._is_closed:
                    return None
                self._calls.send(self._request(number, first, count), rank, self._group)
                self._calls.recv(self._as_tensor(data), rank, self._group)
        return on_host("u8", (len(data),), (), _native.address_of(data), data).tensor

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for rank in self.ranks[1:]:
                self._calls.send(self._request(0, 0, 0), rank, self._group)

    def serve(self) -> _native.Error | None:
        request, fault = self._request(0, 0, 0), None
        while True:
            self._calls.recv(request, self.ranks[0], self._group)
            number, first, count = request.tolist()
            if count == 0:
                return fault
            try:
                data = _native.element_bytes(self.tensors[number], first, count)
            except _native.Error as error:
                data, fault = bytearray(count * size_of(self.tensors[number].dtype)), error
            self._calls.send(self._as_tensor(data), self.ranks[0], self._group)

    def _request(self, *numbers: int) -> Any:
        return self._torch.tensor(numbers, dtype=self._torch.int64, device="cpu")

    def _as_tensor(self, data: bytearray) -> Any:
        return self._torch.frombuffer(data, dtype=self._torch.uint8)


def _whole_tensor(exchange: _Exchange, number: int, shards: Sequence[_Shard]) -> FileTensor:
    places: dict[Any, dict[Any, list[_native.Tensor]]] = collections.defaultdict(dict)
    for rank, shard in zip(exchange.ranks, shards, strict=True):
        read = functools.partial(exchange.fetch, rank, number)
        copies = places[shard.offset, shard.shape].setdefault(shard.term, [])
        copies.append(_native.from_reader(f"rank {rank}", shard.dtype, shard.shape, read))
    pieces: list[tuple[_native.Tensor, Sequence[int]]] = [
        (_native.sum_of(list(map(_native.replicated, terms.values()))), offset)
        for (offset, _), terms in places.items()
    ]
    return FileTensor(_native.join(pieces, shards[0].whole))


def _call_together(method: Callable[..., Any], call: inspect.BoundArguments) -> Any:
    __tracebackhide__ = True
    operands = {name: call.arguments[name] for name in _OPERANDS if name in call.arguments}
    leaves: list[Any] = []
    outline = repr(_map_leaves(operands, leaves.append))
    exchange = _Exchange(_ranks_of(next(filter(is_dtensor, leaves))))

    def describe() -> tuple[Any, list[_Shard]]:
        read = [_read_shard(leaf, exchange.ranks) for leaf in leaves]
        exchange.tensors, shards = [tensor for tensor, _ in read], [shard for _, shard in read]
        return (outline, [(shard.dtype, shard.whole) for shard in shards]), shards

    def lead() -> Any:
        try:
            by_tensor = enumerate(zip(*(shards for _, shards in described), strict=True))
            call.arguments.update(
                _map_leaves(operands, lambda _: _whole_tensor(exchange, *next(by_tensor)))
            )
            return method(*call.args, **call.kwargs)
        finally:
            exchange.close()

    described = exchange.share(describe)
    for rank, (kinds, _) in zip(exchange.ranks, described, strict=True):
        if kinds != described[0][0]:
            raise _native.InvalidArgumentError(
                f"rank {rank} has other names, types or shapes than rank {exchange.ranks[0]}"
            )
    return exchange.share(lead if exchange.rank == exchange.ranks[0] else exchange.serve)[0]
