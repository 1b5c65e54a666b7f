"""PREDICT beside pandas and LightGBM on real graphs, and alone on a large simulated one."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from harness import (
    PEERS,
    SHARED,
    Row,
    json_lines,
    print_header,
    print_row,
    quoted,
    ratio,
    readable,
    real_data,
    run_sql,
)

# A file, its first day, days of horizon and of activity, the first test cut-off, and their count.
FORECASTS = {
    "MathOverflow": ("benchmarks/sx-mathoverflow.txt.gz", "2000-01-01", 30, 90, "2015-06-01", 3),
    "forum": ("forum/edges.csv.gz", "2021-10-07", 7, 28, "2021-11-25", 2),
}
LOOKUPS = 2000


def timed(database: Path, sql: str) -> tuple[list[Row], float]:
    """The rows of `sql`, and the seconds of its whole process."""
    started = time.perf_counter()
    rows = run_sql(database, sql)
    return rows, time.perf_counter() - started


def forecast(folder: Path, name: str) -> None:
    file, first_day, horizon, active, test_from, cuts = FORECASTS[name]
    database, edges = folder / name, folder / f"{name}.csv"
    run_sql(
        database,
        f"""CREATE GRAPH g FROM {quoted(real_data(SHARED / "data" / file))};
        DELETE FROM g WHERE ts < '{first_day}';
        COPY (SELECT src, dst, to_unixtime(ts) AS ts FROM g) TO {quoted(edges)}""",
    )
    options = f"horizon = '{horizon} days', active = '{active} days', test_from = '{test_from}'"
    end = f"TIMESTAMP '{test_from}' + INTERVAL '{cuts * horizon} days'"
    test = f"WHERE ts >= '{test_from}' AND ts < {end}"
    rows, seconds = timed(
        database,
        f"""TRAIN MODEL churn USING PULSE ON g PREDICT count(*) = 0 FOR EACH src WITH ({options});
        TRAIN MODEL posts USING PULSE ON g PREDICT count(*) FOR EACH src WITH ({options});
        SELECT count(*) AS samples, auc(label, score) AS auc, avg(score) AS mean,
            avg(label) AS share FROM (EVALUATE MODEL churn {test} WITH (detail = true));
        SELECT sqrt(avg(power(label - score, 2))) AS rmse
            FROM (EVALUATE MODEL posts {test} WITH (detail = true))""",
    )
    ours = rows[-2] | rows[-1]
    flags = [f"--horizon={horizon}", f"--active={active}", f"--test-from={test_from}"]
    [peer] = json_lines(sys.executable, PEERS / "forecast.py", edges, *flags, f"--test-cuts={cuts}")
    assert ours["samples"] == peer["test_rows"], "the two were tested on different samples"
    print_row(
        name,
        f"{ours['auc']:.3f} / {peer['churn_auc']:.3f}",
        f"{ours['mean']:.3f} / {ours['share']:.3f}",
        f"{ours['rmse']:.2f} / {peer['count_rmse']:.2f}",
        f"{readable(seconds)} / {readable(peer['seconds'])}",
        ratio(peer["seconds"], seconds),
    )


def labels(folder: Path) -> None:
    database, data = folder / "labels", real_data(SHARED / "data")
    run_sql(
        database,
        f"""CREATE GRAPH cards FROM {quoted(data / "bank/cards.csv.gz")};
        CREATE GRAPH transfers FROM {quoted(data / "bank/transfers.csv.gz")}
            WITH (src = 'sourceNodeId', dst = 'targetNodeId');
        CREATE TABLE accounts FROM {quoted(data / "bank/accounts.csv.gz")};
        CREATE GRAPH edits FROM {quoted(data / "benchmarks/wikipedia.csv.gz")}
            WITH (bipartite = true)""",
    )
    tasks = {
        "card fraud": "cards PREDICT nullif(labels, 2) = 1 FOR EACH edge "
        "WITH (features = 'amount')",
        "fraudulent accounts": "transfers PREDICT isfraud = 1 FOR EACH node "
        "WITH (nodes = 'accounts', features = 'value, accounts.init_balance')",
        "Wikipedia's bans": "edits PREDICT label = 1 FOR EACH edge",
    }
    print_header("Edges and nodes", "Task", "AUC", "Floor", "Precision at 100", "Mean / share")
    for name, task in tasks.items():
        *_, row, means = run_sql(
            database,
            f"""TRAIN OR REPLACE MODEL m USING PULSE ON {task}; EVALUATE MODEL m;
            SELECT avg(score) AS mean, avg(label) AS share
            FROM (EVALUATE MODEL m WITH (detail = true))""",
        )
        figures = (f"{row[column]:.3f}" for column in ("auc", "floor_auc", "precision_k"))
        print_row(name, *figures, f"{means['mean']:.3f} / {means['share']:.3f}")


def scale(folder: Path, edges: int) -> None:
    database = folder / "scale"
    # A simulated forum lasts 90 days, and has at most 20 million edges.
    half = f"simulated_forum(edges => {edges // 2}"
    run_sql(
        database,
        f"""CREATE GRAPH g AS SELECT * FROM {half});
        INSERT INTO g SELECT src, dst, ts + INTERVAL '90 days' AS ts FROM {half}, seed => 1)""",
    )
    train = "TRAIN MODEL m USING PULSE ON g PREDICT count(*) = 0 FOR EACH src"
    _, training = timed(database, f"{train} WITH (horizon = '7 days')")
    [row], scoring = timed(database, f"SELECT count(*) AS nodes FROM predict('m', k => {edges})")
    [now] = run_sql(database, "SELECT max(ts) AS ts FROM g")
    lookups = (f"SELECT score('m', 'user{node}', '{now['ts']}');" for node in range(LOOKUPS))
    _, one = timed(database, "".join(lookups))
    print_header(f"{edges:,} edges", "Training", "Active nodes", "Nodes a second", "One node")
    speed = f"{row['nodes'] / scoring:,.0f}"
    print_row(readable(training), f"{row['nodes']:,}", speed, readable(one / LOOKUPS))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--only", choices=["real", "scale"])
    cli.add_argument("--edges", type=int, default=40_000_000)
    args = cli.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.only != "real":
            scale(folder, args.edges)
        if args.only != "scale":
            columns = ["Churn AUC", "Mean / share", "Count RMSE", "Seconds", "Ratio"]
            print_header("Forecasts: Tidegraph / peer", "Graph", *columns)
            for graph in FORECASTS:
                forecast(folder, graph)
            labels(folder)


if __name__ == "__main__":
    main()
