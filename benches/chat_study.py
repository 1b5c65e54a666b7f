"""Who pays in a live chat: TDGNN and its baselines on one stream, as the tables of docs/results.md.

python benches/chat_study.py OUT [--log stream.csv.gz] [--part validation] [--seeds 5]
    [--tables defaults grid delay] [--skip PATTERN]

The log is encoded once. Every run's scores are kept under OUT, so a stopped study goes on where it
was.
"""

import argparse
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from chat_baselines import RULES, TREES, WHOLE_TREES, Samples, Scores
from harness import SHARED, print_header, print_row, quoted, run_sql
from label_baselines import BASELINES, Apan, SampleTable, train_and_score
from numpy.typing import NDArray

import tidegraph

TASKS = {"window": 30, "horizon": 600}
DEGREES = [15, 30, 60]
RATIOS = [1, 3, 5]
BATCH_SIZES = [50, 200, 1000, 5000]
RESAMPLES = 2000
# What follows USING, and the options beside the task's.
NETWORKS = {
    "TDGNN": ("TDGNN", ""),
    "TDGNN, `difference = false`": ("TDGNN", ", difference = false"),
    "PULSE": ("PULSE", ""),
    "TGN": ("TGN", ""),
    "TGAT": ("TGAT", ""),
}
# Run with the defaults alone.
VARIANTS = {
    "TDGNN, `activity = false`": ("TDGNN", ", activity = false"),
    "TDGNN, `neighbors = 0`": ("TDGNN", ", neighbors = 0"),
}


@dataclass(frozen=True)
class Cell:
    model: str
    task: str
    degrees: int = DEGREES[0]
    ratio: int = RATIOS[0]
    # 0 leaves the model's default.
    batch_size: int = 0

    @property
    def name(self) -> str:
        model = "".join(letter for letter in self.model if letter.isalnum())
        return f"{model}-{self.task}-{self.degrees}-{self.ratio}-{self.batch_size}"


class Study:
    def __init__(self, out: Path, log: Path, part: str, seeds: int, skip: str) -> None:
        self.out, self.part, self.seeds, self.skip = out, part, range(seeds), skip
        self.database = out / "db"
        if not (out / "rows.parquet").exists():
            self.build_graphs(log)
        self.samples = {task: self.samples_of(task) for task in TASKS}

    def wanted(self, *models: str) -> list[str]:
        return [model for model in models if not re.search(self.skip, model)]

    def build_graphs(self, log: Path) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        encode = f"SELECT *, embed(text) AS embedding FROM chat({quoted(log)})"
        graphs = "".join(
            f"CREATE GRAPH IF NOT EXISTS g{degrees} AS SELECT * FROM chat_graph('messages',"
            f" similarity => {math.cos(math.radians(degrees))});"
            for degrees in DEGREES
        )
        run_sql(
            self.database,
            f"CREATE TEMP TABLE messages AS {encode}; {graphs}"
            f" COPY (SELECT * FROM g{DEGREES[0]} WHERE src = dst)"
            f" TO {quoted(self.out / 'rows.parquet')}",
        )

    def train(self, cell: Cell, kind: str, options: str) -> str:
        options += f", batch_size = {cell.batch_size}" if cell.batch_size else ""
        return (
            f"TRAIN OR REPLACE MODEL m USING {kind} ON g{cell.degrees} WITH (label = 'paid',"
            f" {cell.task} = '{TASKS[cell.task]} seconds', split = '50/25/25',"
            f" per_row = {cell.task == 'horizon'},"
            f" undersample = {cell.ratio}{options});"
        )

    def samples_of(self, task: str) -> Samples:
        """The baselines get the ranges that TRAIN cuts."""
        trained = self.train(Cell("PULSE", task), "PULSE", ", epochs = 1")
        facts = {row.get("name"): row.get("value") for row in self.sql(f"{trained} DESCRIBE m")}
        ranges = {
            part: tuple(map(pd.Timestamp, str(facts[f"{part}_range"])[5:].split(" to ")))
            for part in ("train", "validation", "test")
        }
        return Samples(pd.read_parquet(self.out / "rows.parquet"), task, TASKS[task], ranges)

    def sql(self, script: str) -> list[dict[str, object]]:
        return run_sql(self.database, script)

    def scores(self, cell: Cell) -> Scores:
        """A row of scores for each seed."""
        path = self.out / f"{cell.name}-{self.part}-{len(self.seeds)}.npy"
        samples = self.samples[cell.task]
        if not path.exists():
            if cell.model in RULES:
                scores = [RULES[cell.model](samples.part(self.part))]
            elif cell.model in WHOLE_TREES:
                scores = [WHOLE_TREES[cell.model](samples, self.part)]
            elif cell.model in TREES:
                grow = TREES[cell.model]
                scores = [grow(samples, self.part, cell.ratio, seed) for seed in self.seeds]
            elif cell.model in BASELINES:
                scores = list(self.run_baseline(cell))
            else:
                scores = list(self.run_network(cell))
            np.save(path, np.array(scores))
        return np.asarray(np.load(path))

    @cache  # noqa: B019
    def table(self, task: str, degrees: int) -> SampleTable:
        """The label batches of a task, on the ranges that TRAIN cuts."""
        samples, name = self.samples[task], f"g{degrees}"
        with tidegraph.connect(self.database, read_only=True) as db:
            graph = db.graph(name)
            texts = db.sql(f"SELECT text FROM {name}").to_arrow()["text"].to_pylist()
        by_row = [texts[place] for place in graph.edges().row.argsort().tolist()]
        options = {"label": "paid", task: TASKS[task], "features": "embedding"}
        table = SampleTable(graph, samples.ranges, by_row, **options)
        indices, expected = table.parts[self.part], samples.part(self.part)
        found = [(table.texts[at], bool(table.label[at])) for at in indices]
        if found != [*zip(expected.text, expected.label, strict=True)]:
            raise SystemExit(f"the batches of {task} have other samples or labels than the trees")
        return table

    def run_baseline(self, cell: Cell) -> Iterator[Scores]:
        table, make = self.table(cell.task, cell.degrees), BASELINES[cell.model]
        if cell.batch_size:
            make = partial(Apan, batch_size=cell.batch_size)
        # One run of BERT takes longer than five of any other model.
        for seed in self.seeds[:1] if cell.model == "BERT" else self.seeds:
            yield train_and_score(make, table, self.part, cell.ratio, seed).double().numpy()

    def run_network(self, cell: Cell) -> Iterator[Scores]:
        (kind, options), samples = (NETWORKS | VARIANTS)[cell.model], self.samples[cell.task]
        start, end = samples.ranges[self.part]
        files = [self.out / f"detail-{seed}.parquet" for seed in self.seeds]
        detail = f"EVALUATE MODEL m WHERE ts >= '{start}' AND ts < '{end}' WITH (detail = true)"
        self.sql(
            "".join(
                self.train(cell, kind, f"{options}, seed = {seed}")
                + f"COPY ({detail}) TO {quoted(file)};"
                for seed, file in zip(self.seeds, files, strict=True)
            )
        )
        for rows in map(pd.read_parquet, files):
            expected = samples.part(self.part)
            if [*zip(rows.src, rows.label, strict=True)] != [
                *zip(expected.src, expected.label, strict=True)
            ]:
                raise SystemExit(f"{cell} has other samples or labels than the baselines")
            yield rows.score.to_numpy()

    def resampled(self, cell: Cell) -> NDArray[np.float64]:
        """The mean AUC over seeds, then the same for each resample of the viewers."""
        rows = self.samples[cell.task].part(self.part)
        viewers, names = pd.factorize(rows.src)
        draws = np.random.default_rng(0).multinomial(
            len(names), np.full(len(names), 1 / len(names)), RESAMPLES
        )
        copies = np.vstack([np.ones(len(names)), draws])[:, viewers]
        positive, negative = copies[:, rows.label], copies[:, ~rows.label]
        wins = np.mean([pairs_won(scores, rows) for scores in self.scores(cell)], axis=0)
        pairs = positive.sum(axis=1) * negative.sum(axis=1)
        return np.asarray(((positive @ wins) * negative).sum(axis=1)[pairs > 0] / pairs[pairs > 0])

    def spread(self, cell: Cell) -> str:
        rows = self.samples[cell.task].part(self.part)
        aucs = [pairs_won(scores, rows).mean() for scores in self.scores(cell)]
        return f"{min(aucs):.2f} to {max(aucs):.2f}" if len(aucs) > 1 else ""


def pairs_won(scores: Scores, rows: pd.DataFrame) -> NDArray[np.float64]:
    """For each positive and each negative: 1 if the positive scores higher, a half for a tie."""
    labels = rows.label.to_numpy()
    return np.asarray((np.sign(scores[labels][:, None] - scores[~labels]) + 1) / 2)


def with_interval(values: NDArray[np.float64], sign: str = "") -> str:
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return f"{values[0]:{sign}.3f} ({low:{sign}.2f} to {high:{sign}.2f})"


def print_sizes(study: Study) -> None:
    print_header("Samples", "Task", "Range", "Samples", "Positives", "Viewers with a positive")
    for task, samples in study.samples.items():
        for part in samples.ranges:
            rows = samples.part(part)
            counts = [len(rows), rows.label.sum(), rows.src[rows.label].nunique()]
            print_row(task, part, *(f"{count:,}" for count in counts))


def print_defaults(study: Study) -> None:
    columns = [column for task in TASKS for column in (f"`{task}`", "Seeds")]
    print_header("AUC with the defaults", "Model", *columns)
    models = study.wanted(*NETWORKS, *VARIANTS, *BASELINES, *TREES, *WHOLE_TREES, *RULES)
    for model in models:
        cells = [Cell(model, task) for task in TASKS]
        texts = [(with_interval(study.resampled(cell)), study.spread(cell)) for cell in cells]
        print_row(model, *(text for pair in texts for text in pair))
    print_header("TDGNN's AUC minus that of", "Model", *(f"`{task}`" for task in TASKS))
    for model in models[1:]:
        gaps = [
            study.resampled(Cell("TDGNN", task)) - study.resampled(Cell(model, task))
            for task in TASKS
        ]
        print_row(model, *(with_interval(gap, "+") for gap in gaps))


def print_grid(study: Study) -> None:
    grid = [(degrees, ratio) for degrees in DEGREES for ratio in RATIOS]
    for task in TASKS:
        columns = [f"{degrees}°, 1:{ratio}" for degrees, ratio in grid]
        print_header(f"AUC of `{task}` by threshold and undersampling", "Model", *columns)
        for model in study.wanted(*NETWORKS, *TREES):
            cells = [Cell(model, task, degrees, ratio) for degrees, ratio in grid]
            if model in TREES:
                # They read no edges.
                cells = [replace(cell, degrees=DEGREES[0]) for cell in cells]
            print_row(model, *(f"{study.resampled(cell)[0]:.3f}" for cell in cells))


def update_delay(times: pd.Series, batch_size: int) -> float:
    """The mean seconds from a row to the end of its batch."""
    ends = times.groupby(np.arange(len(times)) // batch_size).transform("max")
    return float((ends - times).dt.total_seconds().mean())


def print_delay(study: Study) -> None:
    """TGN's memory waits for a batch of rows, APAN's mail for one of messages, TDGNN for none."""
    rows = pd.DataFrame(study.sql(f"SELECT ts, kind FROM g{DEGREES[0]}"))
    rows["ts"] = pd.to_datetime(rows.ts, format="ISO8601")
    waits_for = {"TDGNN": None, "TGN": rows.ts, "APAN": rows.ts[rows.kind == "message"]}
    title = "Update delay in seconds, and AUC of `window`, by batch size"
    print_header(title, "Model", *(f"{size:,}" for size in BATCH_SIZES))
    for model in study.wanted(*waits_for):
        times = waits_for[model]
        delays = [0 if times is None else update_delay(times, size) for size in BATCH_SIZES]
        aucs = [study.resampled(Cell(model, "window", batch_size=size))[0] for size in BATCH_SIZES]
        pairs = zip(delays, aucs, strict=True)
        print_row(model, *(f"{delay:,.0f} s, {auc:.3f}" for delay, auc in pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--log", type=Path, default=SHARED / "data" / "chat" / "stream.csv.gz")
    parser.add_argument("--part", choices=["validation", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=5)
    tables = ["defaults", "grid", "delay"]
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--skip", default="^$", help="a pattern of the models to leave out")
    given = parser.parse_args()
    study = Study(given.out, given.log, given.part, given.seeds, given.skip)
    print_sizes(study)
    if "defaults" in given.tables:
        print_defaults(study)
    if "grid" in given.tables:
        print_grid(study)
    if "delay" in given.tables:
        print_delay(study)


if __name__ == "__main__":
    main()
