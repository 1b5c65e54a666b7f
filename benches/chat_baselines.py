"""The baselines of the chat study that are no graph models: boosted trees, and single numbers.

Their samples, labels and inputs are worked out here, apart from Tidegraph's.
"""

from collections.abc import Callable
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from numpy.typing import NDArray

Scores = NDArray[np.float64]
ROUNDS = 300
PATIENCE = 30
LEARNING_RATE = 0.05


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

    def inputs(self, rows: pd.DataFrame, with_activity: bool) -> NDArray[np.float32]:
        activity = ["length", "count", "gap"]
        activity += ["payments", "since_payment"] if self.task == "horizon" else []
        columns = [np.stack(rows.embedding), rows[activity if with_activity else []]]
        return np.hstack(columns).astype(np.float32)


def grow_trees(
    library: str, with_activity: bool, samples: Samples, part: str, ratio: int, seed: int
) -> Scores:
    """Trains on one undersample, or with a `ratio` of 0 on all. It stops by the validation AUC."""
    train, validation = samples.part("train"), samples.part("validation")
    if ratio:
        negatives = train[~train.label].sample(ratio * train.label.sum(), random_state=seed)
        train = pd.concat([train[train.label], negatives])
    weight = (~train.label).sum() / train.label.sum()
    x, check = (samples.inputs(rows, with_activity) for rows in (train, validation))
    asked = samples.inputs(samples.part(part), with_activity)
    shared = {
        "learning_rate": LEARNING_RATE,
        "scale_pos_weight": weight,
        "seed": seed,
        "nthread": 1,
    }
    if library == "LightGBM":
        data = lightgbm.Dataset(x, train.label, params={"verbose": -1})
        model = lightgbm.train(
            shared | {"objective": "binary", "metric": "auc", "verbose": -1},
            data,
            ROUNDS,
            [data.create_valid(check, validation.label)],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        return np.asarray(model.predict(asked), np.float64)
    booster = xgboost.train(
        shared | {"objective": "binary:logistic", "eval_metric": "auc"},
        xgboost.DMatrix(x, train.label),
        ROUNDS,
        evals=[(xgboost.DMatrix(check, validation.label), "validation")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    best = booster[: booster.best_iteration + 1]
    return np.asarray(best.predict(xgboost.DMatrix(asked)), np.float64)


TREES: dict[str, Callable[[Samples, str, int, int], Scores]] = {
    f"{library}, {inputs}": partial(grow_trees, library, inputs != "embedding")
    for library in ("LightGBM", "XGBoost")
    for inputs in ("embedding", "embedding and activity")
}

# With every negative nothing is left to chance, so these run once.
WHOLE_TREES: dict[str, Callable[[Samples, str], Scores]] = {
    f"{library}, embedding and activity, not undersampled": partial(
        grow_trees, library, True, ratio=0, seed=0
    )
    for library in ("LightGBM", "XGBoost")
}

RULES: dict[str, Callable[[pd.DataFrame], Scores]] = {
    "Message length alone": lambda rows: rows.length.to_numpy(np.float64),
    "Past payments alone": lambda rows: rows.payments.to_numpy(np.float64),
}
