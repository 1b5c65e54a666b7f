"""A graph at one moment, for a model of your own."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._batches import Batches, Edges, LabelBatches, tensors
from ._errors import InvalidError
from ._optional import require_pyarrow
from ._rows import Rows
from ._values import EPOCH, MICROSECOND, Time, plain_options

if TYPE_CHECKING:
    import networkx
    import pyarrow
    from torch import Tensor
    from torch_geometric.data import TemporalData

MICROSECONDS = {"s": 1_000_000, "ms": 1_000, "us": 1}
# A 32-bit float holds every integer below this.
EXACT_INTEGERS = 1 << 24


class Graph:
    """A snapshot: later writes do not change it. Its nodes are numbered from 0 in order of arrival.

    A range of edges runs from `since` up to, but without, `until`.
    """

    def __init__(self, name: str, native: _native.Graph) -> None:
        self.name = name
        self._native = native

    @property
    def num_nodes(self) -> int:
        """Every node's number is below this."""
        return self._native.num_nodes

    @property
    def num_edges(self) -> int:
        """The number of edges."""
        return self._native.num_edges

    def nodes(self) -> pyarrow.Table:
        """Row i holds the id of node number i as `node`, and in a bipartite graph its `side`."""
        require_pyarrow("nodes()")
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(self._native.nodes()).read_all()

    def time_after(self, share: float) -> dt.datetime:
        """The time just after the first `share` of the edges, at which to split them."""
        if not 0 < share <= 1:
            raise InvalidError(f"a share is above 0 and at most 1, not {share}")
        return EPOCH + self._native.end_of(int(self.num_edges * share + 0.5)) * MICROSECOND

    def batches(
        self,
        negatives: str = "dins",
        *,
        neighbors: int = 20,
        since: Time | None = None,
        until: Time | None = None,
        features: str | Sequence[str] = (),
        **options: Any,
    ) -> Batches:
        """The edges with the samples of SAMPLE NEGATIVE, whose options it takes, to train on."""
        options.update(negatives=negatives, neighbors=neighbors, features=features)
        options.update(since=since, until=until)
        return Batches(self._native.training_batches(plain_options(options)))

    def evaluation_batches(self, negatives: str | None = None, **options: Any) -> Batches:
        """As `batches`, but with the negatives and options of EVALUATE, to compare with that."""
        return Batches(
            self._native.evaluation_batches(plain_options(options | {"negatives": negatives}))
        )

    def label_batches(self, label: str, **options: Any) -> LabelBatches:
        """The samples of the node label in the column `label`, which are those of EVALUATE.

        It takes `window`, `horizon`, `activity` and `undersample` as TRAIN does, but keeps every
        sample by default. `since`, `until`, `neighbors` and `features` are those of `batches`.
        """
        return LabelBatches(self._native.label_batches(plain_options(options | {"label": label})))

    def edges(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        features: str | Sequence[str] = (),
    ) -> Edges:
        """All edges of a range at once, as tensors."""
        options = plain_options({"since": since, "until": until, "features": features})
        return Edges(**tensors(self._native.edges(options)))

    def to_temporal_data(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        features: str | Sequence[str] | None = None,
        time_unit: Literal["s", "ms", "us"] = "s",
        numbered: bool = True,
    ) -> TemporalData:
        """The edges in order of time, for PyTorch Geometric.

        `msg` holds `features`, by default the property `msg`, and `y` the property `y`. Nodes are
        numbered as in batches; with `numbered=False` they are the graph's own integer ids.
        """
        import torch
        from torch_geometric.data import TemporalData

        if time_unit not in MICROSECONDS:
            raise InvalidError(f"time_unit is 's', 'ms' or 'us', not {time_unit!r}")
        types = dict(self._native.properties)
        if features is None:
            features = ["msg"] if types.get("msg", "TEXT") != "TEXT" else []
        edges = self.edges(since=since, until=until, features=features)
        if (edges.ts % MICROSECONDS[time_unit]).any():
            raise InvalidError(f"some times are not whole in '{time_unit}'; pass time_unit='us'")
        data = TemporalData(
            edges.src, edges.dst, edges.ts // MICROSECONDS[time_unit], edges.features
        )
        if types.get("y", "TEXT") not in ("TEXT", "TIMESTAMP"):
            data.y = _labels(
                self.edges(since=since, until=until, features="y").features, types["y"]
            )
        if not numbered:
            ids = self.nodes()["node"].to_numpy()
            if ids.dtype.kind != "i":
                raise InvalidError(f"the ids of {self.name} are text, so tensors cannot hold them")
            data.src, data.dst = torch.tensor(ids)[edges.src], torch.tensor(ids)[edges.dst]
        return data

    def to_networkx(
        self, *, since: Time | None = None, until: Time | None = None
    ) -> networkx.MultiDiGraph:
        """An edge for each edge of a range, with `ts` and the properties as its attributes.

        In a bipartite graph, a node is the pair of its side and its id, such as `("dst", 7)`.
        """
        import networkx

        rows = Rows(self._native.rows(plain_options({"since": since, "until": until})))
        graph, names = networkx.MultiDiGraph(), rows.columns[2:]
        for src, dst, *values in rows:
            ends = (("src", src), ("dst", dst)) if self._native.is_bipartite else (src, dst)
            graph.add_edges_from([(*ends, dict(zip(names, values, strict=True)))])
        return graph

    def __repr__(self) -> str:
        return f"<graph {self.name!r}: {self.num_nodes:,} nodes, {self.num_edges:,} edges>"


def _labels(values: Tensor, declared: str) -> Tensor:
    """The one column of `values`, or all those of a vector, in the property's own type."""
    if declared == "BIGINT" and (values.abs() >= EXACT_INTEGERS).any():
        raise InvalidError(f"y holds labels, which must lie below {EXACT_INTEGERS}; rename it")
    if declared.endswith("]"):
        return values
    return {"BIGINT": values.long(), "BOOLEAN": values.bool()}.get(declared, values)[:, 0]
