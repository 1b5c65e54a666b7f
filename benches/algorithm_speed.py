"""Time the graph algorithms beside Raphtory and igraph, each on a graph that it has loaded.

Our time is the best of three, through Python, with every row read. It includes taking the graph
from the indexes, which igraph has done beforehand. A peer's run is stopped after `--limit` seconds.
"""

import argparse
import multiprocessing
import signal
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from harness import SHARED, print_header, print_row, quoted, ratio, readable, seconds_of
from shapes import SHAPES

import tidegraph

HOUR, WEEK = 3600, 7 * 86_400
CALLS = {
    "PageRank": "pagerank('g')",
    "weekly PageRank": "pagerank('g', every => '1 week')",
    "components": "components('g')",
    "communities": "communities('g')",
    "triangles": "triangles('g')",
    "cores": "cores('g')",
    "motifs": "motifs('g', within => '1 hour')",
}
REAL = {"forum": "forum/edges.csv.gz", "MathOverflow": "benchmarks/sx-mathoverflow.txt.gz"}
GENERATED = {"4 million": "forum", "4 million, one hub": "hub"}

Jobs = dict[str, Callable[[], object]]


def raphtory_jobs(edges: pd.DataFrame) -> Jobs:
    """Its PageRank stops after 20 rounds, and its communities are Louvain's."""
    from raphtory import Graph, algorithms

    graph = Graph()
    graph.load_edges(edges, "ts", "src", "dst")
    pagerank = partial(algorithms.pagerank, iter_count=20, max_diff=0.0)
    return {
        "PageRank": lambda: pagerank(graph),
        "weekly PageRank": lambda: [pagerank(week) for week in graph.rolling(WEEK)],
        "components": lambda: algorithms.weakly_connected_components(graph),
        "communities": lambda: algorithms.louvain(graph),
        "triangles": lambda: algorithms.local_clustering_coefficient_batch(graph),
        "motifs": lambda: algorithms.global_temporal_three_node_motif(graph, HOUR),
    }


def igraph_jobs(edges: pd.DataFrame) -> Jobs:
    import igraph

    graph = igraph.Graph.DataFrame(edges[["src", "dst"]].drop_duplicates(), use_vids=False)
    simple = graph.as_undirected()
    return {
        "PageRank": graph.pagerank,
        "components": lambda: graph.connected_components("weak"),
        "communities": lambda: simple.community_leiden("modularity"),
        "triangles": simple.transitivity_local_undirected,
        "cores": simple.coreness,
    }


PEERS = {"Raphtory": raphtory_jobs, "igraph": igraph_jobs}


def time_jobs(peer: str, path: Path, names: list[str], limit: int, results: Any) -> None:
    """Runs in a process of its own, which the alarm ends."""
    jobs = PEERS[peer](pd.read_parquet(path))
    for name in filter(jobs.__contains__, names):
        results.put((name, None))
        signal.alarm(limit)
        seconds = seconds_of(jobs[name])
        signal.alarm(0)
        repeats = [seconds_of(jobs[name]) for _ in range(2 if seconds < 1 else 0)]
        results.put((name, min([seconds, *repeats])))


def time_peer(peer: str, path: Path, limit: int) -> dict[str, float | None]:
    """The seconds of each job that the peer has, or None if it was stopped."""
    context, seconds = multiprocessing.get_context("spawn"), dict[str, float | None]()
    while True:
        results, names = context.SimpleQueue(), [it for it in CALLS if it not in seconds]
        process = context.Process(target=time_jobs, args=(peer, path, names, limit, results))
        process.start()
        process.join()
        while not results.empty():
            seconds.update([results.get()])
        if process.exitcode != -signal.SIGALRM:
            return seconds


def time_graph(name: str, folder: Path, args: argparse.Namespace) -> list[str]:
    path, copy = folder / "edges.csv", folder / "edges.parquet"
    if name in GENERATED:
        SHAPES[GENERATED[name]].write(path, 4_000_000)
    with tidegraph.connect(folder / "db", progress=False) as db:
        db.sql("CREATE GRAPH g FROM ?", [SHARED / "data" / REAL[name] if name in REAL else path])
        rows = "SELECT src, dst, to_unixtime(ts) AS ts FROM g WHERE src <> dst"
        db.sql(f"COPY ({rows}) TO {quoted(copy)}")
        run = lambda call: db.sql(f"FROM {call}").to_arrow()  # noqa: E731
        ours = {
            job: min(seconds_of(partial(run, call)) for _ in range(3))
            for job, call in CALLS.items()
        }
    peers = [time_peer(peer, copy, args.limit) for peer in args.peers]

    def beside(job: str, theirs: dict[str, float | None]) -> str:
        if job not in theirs:
            return "-"
        return ("" if theirs[job] else "over ") + ratio(theirs[job] or args.limit, ours[job])

    return [
        f"{readable(ours[job])}; {' / '.join(beside(job, it) for it in peers)}" for job in CALLS
    ]


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    available = [*REAL] * SHARED.exists() + [*GENERATED]
    cli.add_argument("--graphs", nargs="+", choices=available, default=available)
    cli.add_argument("--peers", nargs="*", choices=PEERS, default=[*PEERS])
    cli.add_argument("--limit", type=int, default=15)
    args = cli.parse_args()
    print_header(f"Algorithms: our time; the ratio to {' / '.join(args.peers)}", "Graph", *CALLS)
    for name in args.graphs:
        with tempfile.TemporaryDirectory() as folder:
            print_row(name, *time_graph(name, Path(folder), args))


if __name__ == "__main__":
    main()
