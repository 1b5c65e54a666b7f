"""The neural baselines of the TDGNN paper, on Tidegraph's label batches."""

from collections.abc import Callable
from functools import partial

from torch_geometric.nn import GATConv, GCNConv

from .apan import Apan
from .bert import Bert
from .lstm_fcn import LstmFcn
from .meta_dygnn import MetaDyGnn
from .mlp import Mlp
from .static_gnn import StaticGnn
from .table import SampleTable
from .training import Baseline, train_and_score

Factory = Callable[[SampleTable], Baseline]

GRAPH_BASELINES: dict[str, Factory] = {
    "GCN": partial(StaticGnn, layer=GCNConv),
    "GAT": partial(StaticGnn, layer=GATConv),
    "APAN": Apan,
    "MetaDyGNN": MetaDyGnn,
    "MLP": Mlp,
}
BASELINES: dict[str, Factory] = GRAPH_BASELINES | {
    "LSTM-FCN": LstmFcn,
    "ALSTM-FCN": partial(LstmFcn, has_attention=True),
    "BERT": Bert,
}

__all__ = ["BASELINES", "GRAPH_BASELINES", "Apan", "SampleTable", "train_and_score"]
