"""Trains PyTorch Geometric's TGN twice, on random negatives and on DINS, and tests both alike.

python examples/pyg_tgn.py [edges.csv] [--epochs 8] [--seed 0]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator

import tidegraph

DIM = 32
NEIGHBORS = 5
BATCH_SIZE = 200
# The time code starts with frequencies near 1, so it is given hours, and ages as logarithms.
HOUR = 3_600_000_000

# For each link: its place among all links, its columns, and its two ends' histories side by side.
Links = dict[str, Tensor]


class Tgn(nn.Module):
    """Memory, one layer of attention over each node's last edges, and a link head."""

    def __init__(self, num_nodes: int) -> None:
        super().__init__()
        message = IdentityMessage(1, DIM, DIM)
        self.memory = TGNMemory(num_nodes, 1, DIM, DIM, message, LastAggregator())
        self.attention = TransformerConv(DIM, DIM // 2, heads=2, dropout=0.1, edge_dim=DIM)
        self.head = nn.Sequential(nn.Linear(2 * DIM, DIM), nn.ReLU(), nn.Linear(DIM, 1))

    def forward(self, links: Links) -> Tensor:
        ends, mask = links["ends"].flatten(), links["mask"]
        nodes, places = torch.cat([ends, links["neighbor"][mask]]).unique(return_inverse=True)
        memory = self.memory(nodes)[0]
        own, neighbors = places[: len(ends)], places[len(ends) :]
        owners = mask.flatten(0, 1).nonzero()[:, 0]
        ages = ((links["ts"][:, None, None] - links["neighbor_ts"])[mask] / HOUR).log()
        embeddings = self.attention(
            (memory, memory[own]), torch.stack([neighbors, owners]), self.memory.time_enc(ages)
        )
        logits: Tensor = self.head(embeddings.view(-1, 2 * DIM))
        return logits[:, 0]

    def remember(self, edges: tidegraph.Edges, start: int) -> None:
        is_loop = (edges.src == edges.dst).float()[:, None]
        self.memory.update_state(edges.src, edges.dst, (edges.ts - start) // HOUR, is_loop)


def steps(batches: tidegraph.Batches) -> Iterator[tuple[Links, tidegraph.Edges]]:
    """Each batch's edges, with the links that are due by their end.

    A link that is dated after its batch waits, as stale memory would give it away.
    """
    waiting: Links = {}
    count = 0
    for batch in batches:
        histories = batch.src_history, batch.dst_history
        links = {
            "place": torch.arange(count, count := count + len(batch)),
            "ends": torch.stack([batch.src, batch.dst], 1),
            "ts": batch.ts,
            "label": batch.label,
            "neighbor": torch.stack([history.node for history in histories], 1),
            "neighbor_ts": torch.stack([history.ts for history in histories], 1),
            "mask": torch.stack([history.mask for history in histories], 1),
        }
        links |= {name: torch.cat([column, links[name]]) for name, column in waiting.items()}
        is_due = links["ts"] <= batch.edges.ts[-1]
        waiting = {name: column[~is_due] for name, column in links.items()}
        yield {name: column[is_due] for name, column in links.items()}, batch.edges


def train_and_test(
    graph: tidegraph.Graph, negatives: str, epochs: int, seed: int
) -> tidegraph.Rows:
    """Trains on the first 80% of the edges, and gives the rows of EVALUATE for the rest."""
    torch.manual_seed(seed)
    model = Tgn(graph.num_nodes)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    start, cut = int(graph.edges().ts[0]), graph.time_after(0.8)
    for epoch in range(epochs):
        model.memory.reset_state()
        batches = graph.batches(
            negatives, neighbors=NEIGHBORS, until=cut, batch_size=BATCH_SIZE, seed=epoch
        )
        for links, edges in steps(batches):
            optimizer.zero_grad()
            loss = nn.functional.binary_cross_entropy_with_logits(model(links), links["label"])
            model.remember(edges, start)
            torch.autograd.backward(loss)
            optimizer.step()
            model.memory.detach()

    test = graph.evaluation_batches(neighbors=NEIGHBORS, since=cut, batch_size=BATCH_SIZE)
    places, scores = [], []
    with torch.no_grad():
        model.eval()
        for links, edges in steps(test):
            places.append(links["place"])
            scores.append(model(links))
            model.remember(edges, start)
    return tidegraph.evaluate(test, torch.cat(scores)[torch.cat(places).argsort()])


def compare(
    database: tidegraph.Connection, edges: Path | None, epochs: int, seed: int
) -> tidegraph.Rows:
    """The AUC on each kind of negative, for both ways of training."""
    if edges is None:
        database.sql(
            "CREATE GRAPH g WITH (resolution = '5 minutes') "
            "AS SELECT * FROM simulated_forum(edges => 12000)"
        )
    else:
        database.sql("CREATE GRAPH g FROM ? WITH (resolution = '5 minutes')", [edges])
    for negatives in ("random", "dins"):
        database.register(negatives, train_and_test(database.graph("g"), negatives, epochs, seed))
    return database.sql(
        "SELECT kind, round(random.auc, 3) AS trained_with_random, "
        "round(dins.auc, 3) AS trained_with_dins, round(dins.floor_auc, 3) AS floor_auc "
        "FROM random JOIN dins USING (kind)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", nargs="?", type=Path, help="by default, a simulated forum")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    # The tensors are so small that more threads would mostly wait for each other.
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, tidegraph.connect(folder) as database:
        print(compare(database, arguments.edges, arguments.epochs, arguments.seed))


if __name__ == "__main__":
    main()
