"""One training loop for every baseline: fresh undersampling in each epoch, and early stopping."""

import copy
from collections.abc import Callable

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from .table import SampleTable

DIM = 64
DROPOUT = 0.2
STEPS_PER_EPOCH = 16
PATIENCE = 5
VALIDATION_NEGATIVES = 1000


class Baseline(nn.Module):
    """A module that takes indices of samples, and gives a logit for each."""

    epochs = 20
    learning_rate = 1e-3
    scoring_batch_size = 1024

    def __init__(self, table: SampleTable) -> None:
        super().__init__()
        self.table, self.width = table, table.inputs.shape[1]

    def refresh(self) -> None:
        """Computes whatever state depends on the weights."""

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def scores(self, samples: Tensor) -> Tensor:
        self.eval()
        self.refresh()
        return torch.cat([self(batch) for batch in samples.split(self.scoring_batch_size)])


class Head(nn.Module):
    """Reads an embedding beside the sample's own inputs, as Tidegraph's networks do."""

    def __init__(self, embedding: int, inputs: int) -> None:
        super().__init__()
        self.embedding, self.inputs = nn.Linear(embedding, DIM), nn.Linear(inputs, DIM)
        self.out = nn.Sequential(nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(DIM, 1))

    def forward(self, embedding: Tensor, inputs: Tensor) -> Tensor:
        return self.out(self.embedding(embedding) + self.inputs(inputs))[:, 0]


def undersampled(table: SampleTable, part: str, negatives: int) -> Tensor:
    """Every positive of a part and at most this many of its negatives, shuffled."""
    samples = table.parts[part][torch.randperm(len(table.parts[part]))]
    is_negative = table.label[samples] == 0
    kept = samples[~is_negative | (is_negative.cumsum(0) <= negatives)]
    return kept[torch.randperm(len(kept))]


def train_and_score(
    make: Callable[[SampleTable], Baseline], table: SampleTable, part: str, ratio: int, seed: int
) -> Tensor:
    """The scores of `part`, from the epoch with the best validation AUC."""
    torch.manual_seed(seed)
    model = make(table)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, model.learning_rate)
    loss = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(float(ratio)))
    negatives = ratio * int(table.label[table.parts["train"]].sum())
    validation = undersampled(table, "validation", VALIDATION_NEGATIVES)
    best_auc, best_epoch, best_state = -1.0, 0, {}
    model.eval().refresh()
    for epoch in range(model.epochs):
        model.train()
        for batch in undersampled(table, "train", negatives).chunk(STEPS_PER_EPOCH):
            optimizer.zero_grad()
            loss(model(batch), table.label[batch]).backward()
            optimizer.step()
        auc = roc_auc_score(table.label[validation], model.scores(validation))
        if auc > best_auc:
            best_auc, best_epoch, best_state = auc, epoch, copy.deepcopy(model.state_dict())
        if epoch - best_epoch >= PATIENCE:
            break
    model.load_state_dict(best_state)
    return model.scores(table.parts[part])
