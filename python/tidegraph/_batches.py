"""Batches of tensors or arrays for a model of your own, and the metrics of its scores."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from . import _native
from ._rows import Rows

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Group = TypeVar("Group", bound="_Tensors")


@dataclasses.dataclass(eq=False)
class _Tensors:
    def to(self: Group, device: torch.device | str, non_blocking: bool = False) -> Group:
        """A copy whose tensors are on `device`."""
        fields = vars(self).items()
        moved = {name: value.to(device, non_blocking=non_blocking) for name, value in fields}
        return type(self)(**moved)


@dataclasses.dataclass(eq=False)
class Edges(_Tensors):
    """Edges in the graph's order. `ts` is microseconds since 1970, and `row` is the input row."""

    src: Tensor
    dst: Tensor
    ts: Tensor
    row: Tensor
    features: Tensor


@dataclasses.dataclass(eq=False)
class History(_Tensors):
    """For each link, the last edges of one of its ends, newest first, as `[links, neighbors]`.

    Where `mask` is False, `node` and `row` are -1 and the rest is zero.
    """

    mask: Tensor
    node: Tensor
    ts: Tensor
    sent: Tensor
    row: Tensor
    features: Tensor


@dataclasses.dataclass(eq=False)
class Batch(_Tensors):
    """Links to score. The first are the batch's `edges`, from which the others were made.

    `kind` indexes `Batches.kinds`. `anchor` is the index into `edges` of the edge that a link
    was made from, and `row` is that edge's input row; both are -1 where there is none.
    """

    src: Tensor
    dst: Tensor
    ts: Tensor
    label: Tensor
    kind: Tensor
    anchor: Tensor
    row: Tensor
    edges: Edges
    src_history: History
    dst_history: History

    def __len__(self) -> int:
        return len(self.label)


@dataclasses.dataclass(eq=False)
class LabelBatch(Batch):
    """Samples of a node label. `src` is the node, `dst` its partner, and `edges` the samples' rows.

    `LabelBatches.activity` names the columns of `activity`. `in_nodes` and `in_weights` hold a
    chat message's in-edges as `[samples, neighbors]`, the heaviest first, and then -1 and 0.
    """

    activity: Tensor
    in_nodes: Tensor
    in_weights: Tensor


class Batches:
    """Batches in order of time. They can be indexed, and read any number of times."""

    def __init__(self, native: _native.Batches) -> None:
        self._native = native

    @property
    def kinds(self) -> list[str]:
        """The name of each kind of link, at the index of its number."""
        return self._native.kinds

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, number: int) -> Batch:
        return _batch(self._native.get(range(len(self))[operator.index(number)]))

    def __iter__(self) -> Iterator[Batch]:
        return map(_batch, self._native)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "batches cannot be pickled; give a DataLoader multiprocessing_context='fork'"
        )

    def __repr__(self) -> str:
        return f"<{len(self)} batches of {', '.join(self.kinds)}>"


class LabelBatches(Batches):
    """Batches of the samples of a node label."""

    @property
    def activity(self) -> list[str]:
        """The name of each column of a batch's `activity`."""
        return self._native.activity

    def __getitem__(self, number: int) -> LabelBatch:
        return cast(LabelBatch, super().__getitem__(number))

    def __iter__(self) -> Iterator[LabelBatch]:
        return cast("Iterator[LabelBatch]", super().__iter__())


def evaluate(batches: Batches, scores: Tensor | Iterable[Any]) -> Rows:
    """The rows of EVALUATE for your own scores, which are higher where a 1 is likelier.

    `scores` has one for each link of `batches`, in order: a tensor or an array for each batch, or
    all in one.
    """
    import numpy

    torch = sys.modules.get("torch")

    def floats(part: Any) -> bytes:
        if torch and isinstance(part, torch.Tensor):
            part = part.detach().cpu().double().numpy()
        return numpy.asarray(part, dtype=numpy.float64).tobytes()

    if not isinstance(batches, Batches):
        raise TypeError("the first argument is the batches that were scored")
    # `scores` may be a generator that runs the model.
    with torch.no_grad() if torch else contextlib.nullcontext():
        parts = [scores] if hasattr(scores, "shape") else scores
        return Rows(batches._native.evaluate(b"".join(map(floats, parts))))


def tensors(fields: _native.Fields) -> dict[str, Tensor]:
    """Tensors, or without torch NumPy arrays, that share and keep the native module's memory."""
    import numpy

    convert = _array_to_tensor()
    return {name: convert(numpy.asarray(array)) for name, array in fields}


@functools.cache
def _array_to_tensor() -> Callable[[Any], Any]:
    try:
        import torch
    except ImportError:
        return lambda array: array
    return cast("Callable[[Any], Any]", torch.from_numpy)


def _batch(parts: list[_native.Fields]) -> Batch:
    links, edges, senders, receivers = map(tensors, parts)
    return (LabelBatch if "activity" in links else Batch)(
        **links,
        edges=Edges(**edges),
        src_history=History(**senders),
        dst_history=History(**receivers),
    )
