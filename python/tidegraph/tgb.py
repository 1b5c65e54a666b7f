"""The link data sets of the Temporal Graph Benchmark, as its package py-tgb gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy

from ._connection import Connection
from ._errors import InvalidError
from ._graph import Graph
from ._optional import require_pyarrow

if TYPE_CHECKING:
    import pyarrow

__all__ = ["load", "negatives"]


def load(db: Connection, name: str, dataset: Any) -> Graph:
    """Stores a `LinkPropPredDataset` as the graph `name`, with its edge features as `msg`.

    Its fixed negatives become the temporary table `name_negatives`, for `negatives_from`.
    """
    table = negatives(dataset)
    data = dataset.full_data
    edges = {"src": data["sources"], "dst": data["destinations"], "ts": data["timestamps"]}
    if data["edge_feat"] is not None and data["edge_feat"].size:
        edges["msg"] = data["edge_feat"]
    graph = db.create_graph(name, edges, time_unit="s")
    db.register(f"{graph.name}_negatives", table)
    return graph


def negatives(dataset: Any) -> pyarrow.Table:
    """A row for each validation and test edge: `src`, `dst`, `ts` and the list `negatives`."""
    require_pyarrow("tidegraph.tgb")
    import pyarrow

    if not hasattr(dataset, "full_data") or not hasattr(dataset, "negative_sampler"):
        raise TypeError(f"expected py-tgb's LinkPropPredDataset, not {type(dataset).__name__}")
    if "edge_type" in dataset.full_data:
        raise InvalidError(f"{dataset.name} ranks by type of edge; only tgbl data sets are read")
    dataset.load_val_ns()
    dataset.load_test_ns()
    parts = (dataset.negative_sampler.eval_set[part] for part in ("val", "test"))
    return pyarrow.concat_tables(map(_table, parts))


def _table(lists: dict[tuple[Any, Any, Any], Any]) -> pyarrow.Table:
    """One of py-tgb's files of negatives, in which ids may be floats."""
    import pyarrow

    src, dst, seconds = numpy.array(list(lists), dtype=numpy.int64).T
    offsets = pyarrow.array(numpy.cumsum([0, *map(len, lists.values())]), pyarrow.int64())
    ids = numpy.concatenate(list(lists.values()), dtype=numpy.int32, casting="unsafe")
    return pyarrow.table(
        {
            "src": src,
            "dst": dst,
            "ts": pyarrow.array(seconds, pyarrow.timestamp("s")),
            "negatives": pyarrow.LargeListArray.from_arrays(offsets, pyarrow.array(ids)),
        }
    )
