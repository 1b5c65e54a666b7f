"""A reduced MetaDyGNN (Yang et al., 2022): temporal attention, adapted to each node.

The support set is the node's last samples, in two intervals. Each interval adapts the encoder, and
all of them adapt the predictor. Their task is to tell those samples from other earlier ones, so the
adaptation reads no label. Only a scaling vector of each part is adapted, not all of its weights.
"""

import torch
from torch import Tensor, nn

from .table import NEIGHBORS, SampleTable, padded
from .training import DIM, DROPOUT, Baseline, Head

INTERVALS = 2
INNER_LEARNING_RATE = 0.2


class MetaDyGnn(Baseline):
    def __init__(self, table: SampleTable) -> None:
        super().__init__(table)
        self.project, self.time = nn.Linear(self.width, DIM), nn.Linear(1, DIM)
        self.attention = nn.MultiheadAttention(DIM, 2, DROPOUT, batch_first=True)
        self.encoder_scale, self.predictor_scale = (nn.Parameter(torch.ones(DIM)) for _ in range(2))
        self.head = Head(DIM, self.width)

    def encode(self, samples: Tensor) -> Tensor:
        keys = torch.cat([samples[:, None], self.table.neighbors[samples]], 1)
        time = self.time(self.table.log_gaps(samples, keys)[..., None]).cos()
        tokens = self.project(padded(self.table.inputs, keys)) + time
        return self.attention(tokens[:, :1], tokens, tokens, keys < 0)[0][:, 0]

    def forward(self, samples: Tensor) -> Tensor:
        table, node = self.table, self.encode(samples)
        support = table.own[samples]
        before = torch.searchsorted(table.ts, table.ts[samples])
        others = (before[:, None] - 1 - torch.arange(NEIGHBORS)).clamp_min(-1)
        is_pair = (support >= 0) & (others >= 0) & (table.node[others] != table.node[samples, None])
        contrast = self.project(padded(table.inputs, support))
        contrast = contrast - self.project(padded(table.inputs, others))

        def loss(encoder: Tensor, predictor: Tensor, pairs: Tensor) -> Tensor:
            margins = (contrast * ((node * encoder).tanh() * predictor)[:, None]).sum(2)
            return (nn.functional.softplus(-margins) * pairs).sum(1) / pairs.sum(1).clamp_min(1)

        def adapted(weights: Tensor, losses: Tensor) -> Tensor:
            (gradient,) = torch.autograd.grad(losses.sum(), weights, create_graph=self.training)
            return weights - INNER_LEARNING_RATE * gradient

        with torch.enable_grad():
            encoder = self.encoder_scale.repeat(len(samples), 1)
            predictor = self.predictor_scale.repeat(len(samples), 1)
            interval = torch.arange(NEIGHBORS) * INTERVALS // NEIGHBORS
            pairs = [is_pair & (interval == number) for number in range(INTERVALS)]
            each = [adapted(encoder, loss(encoder, predictor, part)) for part in pairs]
            shares = torch.stack([-loss(one, predictor, is_pair) for one in each]).softmax(0)
            encoder = (shares[..., None] * torch.stack(each)).sum(0)
            # A copy, so that the gradient does not also follow the paths through `encoder`.
            predictor = predictor.clone()
            predictor = adapted(predictor, loss(encoder, predictor, is_pair))
        return self.head((node * encoder).tanh() * predictor, table.inputs[samples])
