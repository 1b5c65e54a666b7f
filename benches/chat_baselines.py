"""The baselines of the chat study that are no graph models: boosted trees, and single numbers.

Their samples, labels and inputs are worked out here, apart from Tidegraph's.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import roc_auc_score

Scores = NDArray[np.float64]
ROUNDS = 300
PATIENCE = 30
LEARNING_RATE = 0.05
COLUMN_SHARE = 0.5
INPUTS = ["embedding", "activity", "embedding and activity"]


@dataclass(frozen=True)
class Settings:
    """What is tuned. The libraries' defaults allow hardly a split among a few dozen positives."""

    depth: int
    min_leaf: int
    # How many principal components of the embedding are read, or 0 for all of it as it is.
    components: int


GRID = [Settings(*values) for values in itertools.product([1, 4], [2, 10], [0, 8])]


class Samples:
    """The messages among a chat graph's loops, with their labels for one task."""

    def __init__(
        self,
        rows: pd.DataFrame,
        task: str,
        seconds: int,
        ranges: dict[str, tuple[pd.Timestamp, ...]],
    ) -> None:
        self.task, self.ranges, self.span = task, ranges, pd.Timedelta(seconds=seconds)
        paid_at = rows.ts.where(rows.paid).groupby(rows.src).ffill()
        by_author = rows.groupby("src")
        rows = rows.assign(
            length=rows.text.str.len(),
            count=by_author.cumcount(),
            gap=by_author.ts.diff().dt.total_seconds(),
            fourth_gap=by_author.ts.diff(4).dt.total_seconds(),
            age=(rows.ts - by_author.ts.transform("first")).dt.total_seconds(),
            payments=by_author.paid.cumsum(),
            since_payment=(rows.ts - paid_at).dt.total_seconds(),
        )
        # A window's label must not be read off: only payments from before it count as past.
        earlier = rows.reset_index().merge(rows[rows.paid][["src", "ts"]], on="src")
        earlier = earlier["index"][earlier.ts_y <= earlier.ts_x - self.span].value_counts()
        if task == "window":
            rows["payments"] = earlier.reindex(rows.index, fill_value=0)
        self.rows = rows[rows.kind == "message"]
        pairs = self.rows.reset_index().merge(rows[rows.paid][["src", "ts"]], on="src")
        ahead = pairs.ts_y - pairs.ts_x + (self.span if task == "window" else pd.Timedelta(0))
        positive = pairs["index"][(ahead > pd.Timedelta(0)) & (ahead <= self.span)]
        self.rows = self.rows.assign(label=self.rows.index.isin(positive))

    def part(self, name: str) -> pd.DataFrame:
        start, end = self.ranges[name]
        end -= self.span if self.task == "horizon" else pd.Timedelta(0)
        return self.rows[(self.rows.ts >= start) & (self.rows.ts < end)]

    @cache  # noqa: B019
    def inputs(self, part: str, reads: str, components: int) -> NDArray[np.float32]:
        """The columns that `reads` names, which is one of `INPUTS`."""
        rows = self.part(part)
        embeddings = np.stack(rows.embedding).astype(np.float32)
        if "embedding" not in reads:
            embeddings = embeddings[:, :0]
        elif components:
            train = self.inputs("train", "embedding", 0)
            embeddings = PCA(components, random_state=0).fit(train).transform(embeddings)
        activity = ["length", "count", "gap", "fourth_gap", "age"]
        activity += ["payments", "since_payment"] if self.task == "horizon" else []
        # A gap to a row that does not exist counts as very long.
        columns = [embeddings, rows[activity if "activity" in reads else []].fillna(1e9)]
        return np.hstack(columns).astype(np.float32)


Data = tuple[NDArray[np.float32], NDArray[np.bool_]]
Predict = Callable[[NDArray[np.float32]], Scores]


def fit_lightgbm(train: Data, check: Data, settings: Settings, weight: float, seed: int) -> Predict:
    options = {
        "objective": "binary",
        "metric": "auc",
        "learning_rate": LEARNING_RATE,
        "max_depth": settings.depth,
        "min_data_in_leaf": settings.min_leaf,
        "feature_fraction": COLUMN_SHARE,
        "max_bin": 32,
        "scale_pos_weight": weight,
        "seed": seed,
        "nthread": 1,
        "verbose": -1,
    }
    data, stop = lightgbm.Dataset(*train), lightgbm.early_stopping(PATIENCE, verbose=False)
    model = lightgbm.train(options, data, ROUNDS, [data.create_valid(*check)], callbacks=[stop])
    return lambda inputs: np.asarray(model.predict(inputs), np.float64)


def fit_xgboost(train: Data, check: Data, settings: Settings, weight: float, seed: int) -> Predict:
    model = xgboost.XGBClassifier(
        n_estimators=ROUNDS,
        early_stopping_rounds=PATIENCE,
        eval_metric="auc",
        learning_rate=LEARNING_RATE,
        max_depth=settings.depth,
        # A sample has a hessian of at most a quarter.
        min_child_weight=settings.min_leaf / 4,
        colsample_bytree=COLUMN_SHARE,
        max_bin=32,
        scale_pos_weight=weight,
        random_state=seed,
        n_jobs=1,
    ).fit(*train, eval_set=[check], verbose=False)
    return lambda inputs: np.asarray(model.predict_proba(inputs)[:, 1], np.float64)


def fit_gbdt(train: Data, check: Data, settings: Settings, weight: float, seed: int) -> Predict:
    model = GradientBoostingClassifier(
        learning_rate=LEARNING_RATE,
        max_depth=settings.depth,
        min_samples_leaf=settings.min_leaf,
        max_features=COLUMN_SHARE,
        random_state=seed,
    ).fit(*train, sample_weight=np.where(train[1], weight, 1))

    def stages(inputs: NDArray[np.float32]) -> list[Scores]:
        """The scores after every tenth round."""
        return [scores[:, 0] for scores in model.staged_decision_function(inputs)][9::10]

    best = int(np.argmax([roc_auc_score(check[1], scores) for scores in stages(check[0])]))
    return lambda inputs: stages(inputs)[best]


LIBRARIES = {"GBDT": fit_gbdt, "LightGBM": fit_lightgbm, "XGBoost": fit_xgboost}


def score_trees(
    library: str,
    reads: str,
    samples: Samples,
    part: str,
    ratio: int,
    seed: int,
    settings: Settings,
) -> Scores:
    """Trains on one undersample, or with a `ratio` of 0 on all. It stops by the validation AUC."""

    def data(name: str) -> Data:
        inputs = samples.inputs(name, reads, settings.components)
        return inputs, samples.part(name).label.to_numpy()

    inputs, labels = data("train")
    if ratio:
        random = np.random.default_rng(seed)
        negatives = random.choice(np.flatnonzero(~labels), ratio * labels.sum(), replace=False)
        kept = np.concatenate([np.flatnonzero(labels), negatives])
        inputs, labels = inputs[kept], labels[kept]
    weight = (~labels).sum() / labels.sum()
    predict = LIBRARIES[library]((inputs, labels), data("validation"), settings, weight, seed)
    return predict(data(part)[0])


@cache
def tune(library: str, reads: str, samples: Samples, ratio: int) -> Settings:
    """The settings with the best validation AUC, with seed 0."""

    def auc(settings: Settings) -> float:
        scores = score_trees(library, reads, samples, "validation", ratio, 0, settings)
        return float(roc_auc_score(samples.part("validation").label, scores))

    return max(GRID, key=auc)


def grow_trees(
    library: str, reads: str, samples: Samples, part: str, ratio: int, seed: int
) -> Scores:
    settings = tune(library, reads, samples, ratio)
    return score_trees(library, reads, samples, part, ratio, seed, settings)


TREES: dict[str, Callable[[Samples, str, int, int], Scores]] = {
    f"{library}, {inputs}": partial(grow_trees, library, inputs)
    for library in LIBRARIES
    for inputs in INPUTS
}

# With every negative little is left to chance, so these run once.
WHOLE_TREES: dict[str, Callable[[Samples, str], Scores]] = {
    f"{library}, embedding and activity, not undersampled": partial(
        grow_trees, library, "embedding and activity", ratio=0, seed=0
    )
    for library in ("LightGBM", "XGBoost")
}

RULES: dict[str, Callable[[pd.DataFrame], Scores]] = {
    "Message length alone": lambda rows: rows.length.to_numpy(np.float64),
    "Past payments alone": lambda rows: rows.payments.to_numpy(np.float64),
}
