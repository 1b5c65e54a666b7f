"""GCN (Kipf and Welling, 2017) and GAT (Veličković et al., 2018), from PyTorch Geometric.

One static graph of viewers would show a sample its future. So the vertices are samples, and edges
lead to each from the earlier samples of its node and its company. The edges carry no time.
"""

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from .table import SampleTable
from .training import DIM, DROPOUT, Baseline, Head


class StaticGnn(Baseline):
    scoring_batch_size = 8192

    def __init__(self, table: SampleTable, layer: type[nn.Module]) -> None:
        super().__init__(table)
        self.is_gcn = layer is GCNConv
        # GCN is given its edge weights, or it would count degrees within the batch.
        options = {"normalize": False} if self.is_gcn else {"heads": 2, "concat": False}
        self.layers = nn.ModuleList(
            layer(width, DIM, add_self_loops=False, **options) for width in (self.width, DIM)
        )
        self.sources = torch.cat([torch.arange(len(table))[:, None], table.neighbors], 1)
        self.scale = (self.sources >= 0).sum(1).rsqrt()
        self.dropout, self.head = nn.Dropout(DROPOUT), Head(DIM, self.width)

    def embed(self, samples: Tensor, depth: int) -> Tensor:
        """The output of the first `depth` layers for `samples`, which are distinct."""
        if depth == 0:
            return self.table.inputs[samples]
        sources = self.sources[samples]
        targets = samples[:, None].expand_as(sources)[sources >= 0]
        sources = sources[sources >= 0]
        vertices = sources.unique()
        edges = torch.searchsorted(vertices, torch.stack([sources, targets]))
        weights = [self.scale[sources] * self.scale[targets]] if self.is_gcn else []
        output = self.layers[depth - 1](self.embed(vertices, depth - 1), edges, *weights)
        return self.dropout(output[torch.searchsorted(vertices, samples)].relu())

    def forward(self, samples: Tensor) -> Tensor:
        return self.head(self.embed(samples, len(self.layers)), self.table.inputs[samples])
