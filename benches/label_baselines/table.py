"""Every sample of a label as one table, in which a sample points only to earlier ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor

import tidegraph

NEIGHBORS = 10


class SampleTable:
    """Row i is the i-th sample in time. An index of -1 stands for no sample.

    `parts` holds the `since` and `until` of `train`, `validation` and `test`. `task` has the
    arguments of `label_batches`, and `texts` the text of each input row, if there is any.
    """

    def __init__(
        self,
        graph: tidegraph.Graph,
        parts: Mapping[str, Sequence[Any]],
        texts: Sequence[str] = (),
        **task: Any,
    ) -> None:
        batches = list(graph.label_batches(neighbors=0, **task))

        def column(read: Callable[[tidegraph.LabelBatch], Tensor]) -> Tensor:
            return torch.cat([read(batch) for batch in batches])

        features, activity = column(lambda b: b.edges.features), column(lambda b: b.activity)
        task |= {"features": ()}
        batches = list(graph.label_batches(neighbors=NEIGHBORS, **task))
        self.node, self.partner = column(lambda b: b.src), column(lambda b: b.dst)
        self.ts, self.label = column(lambda b: b.ts), column(lambda b: b.label)
        rows = column(lambda b: b.row)
        self.texts = [texts[row] for row in rows.tolist()] if len(texts) else []
        # The extra entry is where the row -1 of a padded history leads.
        index = torch.full([graph.num_edges + 1], -1)
        index[rows] = torch.arange(len(rows))

        self.batches = {
            name: graph.label_batches(neighbors=0, since=since, until=until, **task)
            for name, (since, until) in parts.items()
        }
        self.parts = {
            name: index[torch.cat([batch.row for batch in part])]
            for name, part in self.batches.items()
        }
        # A wide vector counts as one input, so that it does not drown the activity.
        features = self.standardised(features) / max(features.shape[1], 1) ** 0.5
        self.inputs = torch.cat([features, self.standardised(activity)], 1)

        # The latest samples that the node took part in, newest first.
        self.history = index[column(lambda b: b.src_history.row)]
        self.own = torch.where(self.node[self.history] == self.node[:, None], self.history, -1)
        # In a chat, the viewers whom a message echoes. Elsewhere, the receiver's latest samples.
        in_nodes = column(lambda b: b.in_nodes)
        of_partner = index[column(lambda b: b.dst_history.row)]
        of_partner[self.partner == self.node] = -1
        self.company = torch.where(in_nodes[:, :1] >= 0, self.latest(in_nodes), of_partner)
        self.neighbors = torch.cat([self.history, self.company], 1)

    def __len__(self) -> int:
        return len(self.label)

    def standardised(self, values: Tensor) -> Tensor:
        train = values[self.parts["train"]]
        mean = train.mean(0)
        return (values - mean) / (train - mean).square().mean(0).sqrt().clamp_min(0.01)

    def latest(self, nodes: Tensor) -> Tensor:
        """For each sample, the last sample of each of its `nodes` strictly before it."""
        samples = pd.DataFrame({"node": self.node, "ts": self.ts, "sample": range(len(self))})
        is_node = nodes >= 0
        asked = pd.DataFrame({"node": nodes[is_node], "ts": self.ts[is_node.nonzero()[:, 0]]})
        found = pd.merge_asof(asked, samples, on="ts", by="node", allow_exact_matches=False)
        values = torch.tensor(found["sample"].fillna(-1).to_numpy("int64"))
        return nodes.masked_scatter(is_node, values)

    def log_gaps(self, samples: Tensor, earlier: Tensor) -> Tensor:
        """ln(1 + seconds) from each of `earlier` to its sample, and 0 where there is none."""
        micros = (self.ts[samples, None] - self.ts[earlier]) * (earlier >= 0)
        return (micros / 1e6).log1p()


def padded(values: Tensor, indices: Tensor) -> Tensor:
    """The rows `indices` of `values`, and zeros for -1."""
    return torch.where(indices[..., None] >= 0, values[indices], 0)
