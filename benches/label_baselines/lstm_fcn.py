"""LSTM-FCN and ALSTM-FCN (Karim et al., 2018), over a node's last samples up to this one."""

import torch
from torch import Tensor, nn

from .table import SampleTable, padded
from .training import DIM, DROPOUT, Baseline, Head


class LstmFcn(Baseline):
    def __init__(self, table: SampleTable, has_attention: bool = False) -> None:
        super().__init__(table)
        self.lstm = nn.LSTM(self.width, DIM, batch_first=True)
        self.attention = nn.Linear(DIM, 1) if has_attention else None
        self.dropout = nn.Dropout(DROPOUT)
        self.fcn = nn.Sequential()
        for inputs, outputs, kernel in [(self.width, 128, 8), (128, 256, 5), (256, 128, 3)]:
            self.fcn.append(nn.ConstantPad1d((kernel - 1, 0), 0))
            self.fcn.extend(
                [nn.Conv1d(inputs, outputs, kernel), nn.BatchNorm1d(outputs), nn.ReLU()]
            )
        self.head = Head(DIM + 128, self.width)

    def forward(self, samples: Tensor) -> Tensor:
        # Sorting puts the padding first and the sample itself last.
        steps = torch.cat([self.table.own[samples], samples[:, None]], 1).sort(1).values
        sequence = padded(self.table.inputs, steps)
        states, _ = self.lstm(sequence)
        summary = states[:, -1]
        if self.attention:
            shares = self.attention(states).masked_fill(steps[..., None] < 0, -torch.inf).softmax(1)
            summary = (shares * states).sum(1)
        pooled = self.fcn(sequence.transpose(1, 2)).mean(2)
        return self.head(torch.cat([self.dropout(summary), pooled], 1), sequence[:, -1])
