"""The other baselines' head alone. What they gain over it is what their histories add."""

from torch import Tensor

from .table import SampleTable
from .training import Baseline, Head


class Mlp(Baseline):
    def __init__(self, table: SampleTable) -> None:
        super().__init__(table)
        self.head = Head(1, self.width)

    def forward(self, samples: Tensor) -> Tensor:
        return self.head(samples.new_zeros(len(samples), 1).float(), self.table.inputs[samples])
