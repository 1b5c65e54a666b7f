"""APAN (Wang et al., 2021): a node attends to its mailbox, which is filled after each batch.

A sample's mail is the sum of its inputs and its two ends' embeddings. It goes to both ends and to
their latest neighbours. The model is trained on the label directly, with no link prediction first.
"""

import functools
from collections import defaultdict, deque
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from .table import SampleTable, padded
from .training import DIM, DROPOUT, Baseline, Head

MAILBOX_SIZE = 10


def batches(table: SampleTable, size: int) -> Iterator[slice]:
    """Batches of `size` samples, each extended to the end of its last timestamp."""
    start = 0
    while start < len(table):
        last = table.ts[min(start + size, len(table)) - 1]
        end = int(torch.searchsorted(table.ts, last, right=True))
        yield slice(start, end)
        start = end


@functools.lru_cache(maxsize=1)
def deliveries(table: SampleTable, size: int) -> tuple[Tensor, Tensor]:
    """For both ends of each sample, from earlier batches: its last embedding, and its mails.

    The embeddings of sample i are numbers 2i and 2i + 1, and its mail is number i.
    """
    ends = torch.stack([table.node, table.partner], 1)
    neighbors = torch.where(table.neighbors[..., None] >= 0, ends[table.neighbors], -1)
    recipients = torch.cat([ends, neighbors.flatten(1)], 1)
    boxes: dict[int, deque[int]] = defaultdict(lambda: deque([-1] * MAILBOX_SIZE, MAILBOX_SIZE))
    latest: dict[int, int] = {}
    previous, mails = [], []
    for batch in batches(table, size):
        nodes = ends[batch].flatten().tolist()
        previous += [latest.get(node, -1) for node in nodes]
        mails += [list(boxes[node]) for node in nodes]
        latest.update((node, number) for number, node in enumerate(nodes, 2 * batch.start))
        for mail, each in enumerate(recipients[batch].tolist(), batch.start):
            for node in set(each):
                boxes[node].append(mail)
    return torch.tensor(previous).view(-1, 2), torch.tensor(mails).view(-1, 2, MAILBOX_SIZE)


class Apan(Baseline):
    def __init__(self, table: SampleTable, batch_size: int = 200) -> None:
        super().__init__(table)
        self.batches = list(batches(table, batch_size))
        self.previous, self.mailboxes = deliveries(table, batch_size)
        self.embeddings, self.states = (
            torch.zeros(2 * len(table), DIM),
            torch.zeros(len(table), DIM),
        )
        self.project = nn.Linear(self.width, DIM)
        self.positions = nn.Parameter(0.1 * torch.randn(MAILBOX_SIZE, DIM))
        self.attention = nn.MultiheadAttention(DIM, 2, DROPOUT, batch_first=True)
        self.out = nn.Sequential(
            nn.LayerNorm(DIM), nn.Linear(DIM, DIM), nn.ReLU(), nn.Linear(DIM, DIM)
        )
        self.head = Head(DIM, self.width)

    def encode(self, previous: Tensor, mails: Tensor) -> Tensor:
        """An embedding from a node's last one and its mails, which are already summed."""
        query, keys = padded(self.embeddings, previous)[:, None], mails + self.positions
        return self.out(query + self.attention(query, keys, keys, need_weights=False)[0])[:, 0]

    def refresh(self) -> None:
        with torch.no_grad():
            mails = self.project(self.table.inputs)
            for batch in self.batches:
                boxes = padded(mails, self.mailboxes[batch].flatten(0, 1))
                both = self.encode(self.previous[batch].flatten(), boxes)
                self.embeddings[2 * batch.start : 2 * batch.stop] = both
                self.states[batch] = both.view(-1, 2, DIM).sum(1)
                mails[batch] += self.states[batch]

    def forward(self, samples: Tensor) -> Tensor:
        box, inputs = self.mailboxes[samples, 0], self.table.inputs
        mails = torch.where(box[..., None] >= 0, self.project(inputs[box]) + self.states[box], 0)
        return self.head(self.encode(self.previous[samples, 0], mails), inputs[samples])
