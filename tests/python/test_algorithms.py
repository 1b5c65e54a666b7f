"""Each algorithm equals a naive version or networkx, on graphs with ties, loops and deletes."""

import datetime
import itertools
import os
import random
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import igraph
import networkx
import pytest

import tidegraph

SHARED = Path(os.environ.get("TIDEGRAPH_SHARED", Path(__file__).parents[3] / "shared"))
EPOCH = datetime.datetime(1970, 1, 1)
FUNCTIONS = [
    "pagerank('g')",
    "pagerank('g', weight => 'w')",
    "components('g', strong => true)",
    "communities('g', weight => 'count', every => '20 seconds', window => '1 minute')",
    "cores('g')",
    "triangles('g')",
    "betweenness('g', samples => 5)",
    "motifs('g', within => 9, per_node => true)",
    "cycles('g', within => 9)",
    "path('g', 1, 7)",
    "reachable('g', 1)",
    "shuffled('g', seed => 3)",
]


def random_edges(seed, count=110):
    rng = random.Random(seed)
    nodes, times = rng.choice([5, 12, 40]), rng.choice([12, 80])

    def node():
        return int(nodes * rng.random() ** 2)

    return [(node(), node(), rng.randrange(times), rng.randrange(4)) for _ in range(count)]


def load(db, parts, name="g"):
    db.sql(f"DROP GRAPH IF EXISTS {name}")
    db.sql(f"CREATE GRAPH {name} (src BIGINT, dst BIGINT, ts TIMESTAMP, w BIGINT)")
    for part in parts:
        db.sql(f"INSERT INTO {name} VALUES {', '.join(map(str, part))}")


@pytest.fixture(params=range(8))
def case(request, db):
    """The edges of a range, without loops, and a function that runs an algorithm on that range."""
    edges = random_edges(request.param)
    load(db, [edges[:70], edges[70:]])
    db.sql("DELETE FROM g WHERE src = 2 AND w > 0")
    since, until = [(0, 99), (3, 10), (0, 99), (50, 50)][request.param % 4]
    edges = [it for it in edges if since <= it[2] < until and not (it[0] == 2 and it[3] > 0)]

    def run(function, *arguments):
        arguments = ", ".join(["'g'", *arguments, f"since => {since}", f"until => {until}"])
        return db.sql(f"SELECT * FROM {function}({arguments})").fetchall()

    return sorted((it for it in edges if it[0] != it[1]), key=lambda it: it[2]), run


def static(edges, weight=None, kind=networkx.DiGraph):
    graph = kind()
    for src, dst, _, w in edges:
        before = graph.get_edge_data(src, dst, {"weight": 0})["weight"]
        graph.add_edge(src, dst, weight={None: 1, "count": before + 1, "w": before + w}[weight])
    return graph


def groups(rows):
    members = defaultdict(list)
    for node, number in rows:
        members[number].append(node)
    return [sorted(members[number]) for number in range(len(members))]


def by_size(sets):
    return sorted(map(sorted, sets), key=lambda it: (-len(it), it))


def seconds(time):
    return int((time - EPOCH).total_seconds())


@pytest.mark.parametrize("weight", [None, "count", "w"])
def test_pagerank(case, weight):
    edges, run = case
    found = dict(run("pagerank", "0.9", *[f"weight => '{weight}'"] * bool(weight)))
    expected = networkx.pagerank(static(edges, weight), 0.9, tol=1e-13, max_iter=1000)
    assert found == pytest.approx(expected, abs=1e-6)


def test_components_cores_and_triangles(case):
    edges, run = case
    directed, simple = static(edges), static(edges, kind=networkx.Graph)
    assert groups(run("components")) == by_size(networkx.connected_components(simple))
    strong = networkx.strongly_connected_components(directed)
    assert groups(run("components", "strong => true")) == by_size(strong)
    assert dict(run("cores")) == networkx.core_number(simple)
    rows = run("triangles")
    assert {node: count for node, count, _ in rows} == networkx.triangles(simple)
    assert {node: share for node, _, share in rows} == pytest.approx(networkx.clustering(simple))


def test_betweenness(case):
    edges, run = case
    expected = networkx.betweenness_centrality(static(edges), normalized=False)
    assert dict(run("betweenness")) == pytest.approx(expected, abs=1e-9)
    assert dict(run("betweenness", "samples => 1000")) == pytest.approx(expected, abs=1e-9)
    multigraph = igraph.Graph([it[:2] for it in edges], directed=True).betweenness()
    counted = {node: multigraph[node] for node in expected}
    assert dict(run("betweenness", "weight => 'count'")) == pytest.approx(counted, abs=1e-9)


def test_communities_are_connected_and_no_worse_than_a_greedy_search(case):
    edges, run = case
    graph = static(edges, "count", networkx.Graph)
    found = groups(run("communities", "weight => 'count'"))
    assert sorted(itertools.chain(*found)) == sorted(graph)
    assert found == by_size(found)
    assert all(networkx.is_connected(graph.subgraph(it)) for it in found)
    if edges:
        greedy = networkx.community.greedy_modularity_communities(graph, "weight")
        ours, theirs = (networkx.community.modularity(graph, it) for it in (found, greedy))
        assert ours > theirs - 0.03


def naive_motifs(edges, within):
    """The count of each motif, and of each node and motif."""
    totals, per_node = Counter(), Counter()
    for three in itertools.combinations(edges, 3):
        if three[0][2] < three[1][2] < three[2][2] <= three[0][2] + within:
            nodes = list(dict.fromkeys(node for edge in three for node in edge[:2]))
            if len(nodes) <= 3:
                letter = dict(zip(nodes, "abc", strict=False))
                name = ",".join(letter[src] + letter[dst] for src, dst, *_ in three)
                totals[name] += 1
                per_node.update((node, name) for node in nodes)
    return totals, per_node


@pytest.mark.parametrize("within", [2, 25])
def test_motifs(case, within):
    edges, run = case
    totals, per_node = naive_motifs(edges, within)
    found = dict(run("motifs", f"within => {within}"))
    assert len(found) == 36 and +Counter(found) == totals
    rows = run("motifs", f"within => {within}", "per_node => true")
    assert {(node, motif): count for node, motif, count in rows} == per_node


def forward_paths(edges, path, hops):
    """Every extension of `path` that visits no node twice, but for a return to its start."""
    yield path
    if len(path) < hops and path[-1][1] != path[0][0]:
        for edge in edges:
            is_new = all(edge[1] != it[1] for it in path)
            if edge[0] == path[-1][1] and edge[2] > path[-1][2] and is_new:
                yield from forward_paths(edges, [*path, edge], hops)


@pytest.mark.parametrize(("within", "hops"), [(4, 2), (9, 3), (30, 5)])
def test_cycles(case, within, hops):
    edges, run = case
    expected = [
        ([it[0] for it in path], [it[2] for it in path])
        for first in edges
        for path in forward_paths([it for it in edges if it[2] <= first[2] + within], [first], hops)
        if path[-1][1] == first[0]
    ]
    rows = run("cycles", f"within => {within}", f"hops => {hops}")
    assert sorted((nodes, list(map(seconds, times))) for nodes, times in rows) == sorted(expected)


def test_a_path_arrives_as_reachable_says(case):
    edges, run = case
    arrivals = {node: (time, hops) for node, time, hops in run("reachable", "0")}
    for node in range(12):
        path = run("path", "0", str(node))
        assert ((path[-1][2], len(path)) if path else None) == arrivals.get(node)
        assert all((src, dst, seconds(time), w) in edges for src, dst, time, w in path)
        assert all(a[1] == b[0] and a[2] < b[2] for a, b in itertools.pairwise(path))
        assert not path or (path[0][0], path[-1][1]) == (0, node)


def test_shuffled_keeps_the_pairs_and_the_times(case):
    edges, run = case
    rows = [(src, dst, seconds(time), w) for src, dst, time, w in run("shuffled") if src != dst]
    assert [it[2] for it in rows] == [it[2] for it in edges]
    assert sorted(it[:2] + it[3:] for it in rows) == sorted(it[:2] + it[3:] for it in edges)
    assert not edges or sorted(rows) != sorted(edges)
    assert not edges or run("shuffled", "seed => 1") != run("shuffled")


def test_reachable_list_is_reachable_for_each_row(db):
    load(db, [random_edges(1)])
    lists = "reachable_list('g', dst, since => ts, hops => 2)"
    for node, time, reached in db.sql(f"SELECT dst, ts, {lists} FROM g LIMIT 30").fetchall():
        expected = db.sql("FROM reachable('g', ?, since => ?, hops => 2)", [node, time]).fetchall()
        assert [tuple(it.values()) for it in reached] == expected


def rounded_rows(db, call):
    rows = db.sql(f"SELECT * FROM {call}").fetchall()
    rows = [[round(it, 12) if isinstance(it, float) else it for it in row] for row in rows]
    return sorted(row[:3] if "shuffled" in call or "path" in call else row for row in rows)


@pytest.mark.parametrize("call", FUNCTIONS)
def test_neither_inserts_nor_a_table_change_a_result(db, call):
    edges = random_edges(5, 400)
    load(db, [edges])
    expected = rounded_rows(db, call)
    assert expected
    load(db, [edges[:299:-1], edges[:100], edges[100:300]])
    assert rounded_rows(db, call) == expected
    db.sql("CREATE TEMP TABLE t AS SELECT w, ts, dst, src FROM g; CREATE TEMP VIEW v AS FROM t")
    assert rounded_rows(db, call.replace("'g'", "'V'")) == expected


@pytest.mark.parametrize(
    ("every", "window"),
    [("1 day", "1 day"), ("1 week", "3 weeks"), ("1 month", "2 months"), ("1 year", "1 year")],
)
def test_windows_align_as_date_trunc_and_skip_gaps(db, every, window):
    times = "TIMESTAMP '1969-11-20' + value * value * INTERVAL '13 hours'"
    db.sql(
        f"CREATE GRAPH g AS SELECT value % 9 AS src, value % 4 AS dst, {times} AS ts FROM range(60)"
    )
    ends = f"date_trunc('{every[2:]}', ts) + (value + 1) * INTERVAL '{every}'"
    ends = f"SELECT DISTINCT {ends} AS e FROM g, range({window[0]}) WHERE src <> dst"
    expected = []
    for start, end in db.sql(f"SELECT e - INTERVAL '{window}', e FROM ({ends}) ORDER BY e"):
        rows = db.sql("FROM cores('g', since => ?, until => ?)", [start, end])
        expected += [(*row, start, end) for row in rows]
    found = db.sql("FROM cores('g', every => ?, window => ?)", [every, window]).fetchall()
    assert found == expected


def test_a_community_keeps_its_number(db):
    def clique(nodes, time):
        return [(a, b, time, 1) for a, b in itertools.combinations(nodes, 2)]

    first = clique(range(6), 0) + clique(range(10, 14), 0)
    load(db, [first + clique(range(3), 10) + clique(range(10, 19), 10) + clique(range(30, 35), 10)])
    rows = "FROM communities('g', every => 10) WHERE node IN (0, 10, 30)"
    numbers = db.sql(f"SELECT node, community {rows} ORDER BY window_start, node").fetchall()
    assert numbers == [(0, 0), (10, 1), (0, 0), (10, 1), (30, 2)]


def test_the_sides_of_a_bipartite_graph_stay_apart(db):
    db.sql("CREATE TEMP TABLE t AS FROM (VALUES (1, 1, 5), (2, 1, 6), (3, 2, 7)) v (src, dst, ts)")
    db.sql("CREATE GRAPH g WITH (bipartite = true) AS FROM t")
    db.sql("CREATE VIEW v AS SELECT * FROM g WHERE ts > 0; CREATE GRAPH s AS FROM shuffled('v')")
    for edges in "'g'", "'t', bipartite => true", "'v'", "'s'":
        rows = db.sql(f"FROM components({edges}, side => 'dst') ORDER BY node").fetchall()
        assert rows == [(1, "dst", 0), (2, "dst", 1)]


def test_tiny_weights_count_as_any_others(db):
    load(db, [random_edges(0)])
    db.sql("CREATE VIEW tiny AS SELECT src, dst, ts, w * 1e-310 AS w FROM g")
    ours, tiny = (dict(db.sql("FROM pagerank(?, weight => 'w')", [it])) for it in ["g", "tiny"])
    assert tiny == pytest.approx(ours)


def test_figures(db, tmp_path):
    def draw(query, options):
        db.sql(f"COPY ({query}) TO ? WITH ({options})", [tmp_path / "figure.svg"])
        page = ElementTree.parse(tmp_path / "figure.svg")
        texts = [it.text.strip() for it in page.iterfind(".//{*}text")]
        return texts, len(page.findall(".//{*}circle")), len(page.findall(".//{*}polygon"))

    load(db, [[(1, 2, 1, 1), (2, 3, 2, 10), (3, 1, 3, 1000), (3, 3, 3, 0)]])
    texts, dots, arrows = draw("FROM cycles('g')", "chart = 'graph', title = '<b>'")
    assert {"<b>", "1", "2", "3", "1970-01-01 00:00:02"} <= set(texts) and dots == arrows == 3
    texts, _, _ = draw("FROM motifs('g')", "chart = 'heatmap'")
    assert {"ab,bc", "ca", "third edge"} <= set(texts) and texts.count("0") == 35 + 1
    options = "chart = 'scatter', y_scale = 'log', x_label = 'a & b'"
    texts, dots, _ = draw("SELECT src, w FROM g", options)
    assert {"a & b", "1", "10", "100", "1000"} <= set(texts) and dots == 3
    db.sql("CREATE GRAPH b WITH (bipartite = true) AS SELECT * FROM g WHERE src = dst")
    assert draw("FROM b", "chart = 'graph'")[1:] == (2, 1)
    with pytest.raises(tidegraph.InvalidError, match="at most 300"):
        draw("SELECT value, -value - 1 FROM range(200)", "chart = 'graph'")


def test_cycles_stop_at_a_limit(db):
    rows = "value % 20 AS src, value * 7 / 20 % 20 AS dst, value AS ts FROM range(100000)"
    db.sql(f"CREATE GRAPH g AS SELECT {rows}")
    assert len(db.sql("FROM cycles('g') LIMIT 5").fetchall()) == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("pagerank('g', damping => 1)", "damping"),
        ("pagerank('g', weight => 'x')", "no column x"),
        ("pagerank('negative', weight => 'w')", "weighs -"),
        ("cores('g', window => '1 day')", "every"),
        ("cores('g', every => '1 week', window => '1 day')", "at least as long"),
        ("cores('g', every => 'often')", "not a length of time"),
        ("cores('nothing')", "nothing"),
        ("cores('timeless')", "ts"),
        ("cycles('g', hops => 1)", "at least 2"),
        ("betweenness('g', samples => 0)", "samples"),
    ],
)
def test_bad_arguments_are_named(db, call, message):
    load(db, [random_edges(0)])
    db.sql("CREATE TEMP VIEW negative AS SELECT src, dst, ts, -w AS w FROM g")
    db.sql("CREATE TEMP VIEW timeless AS SELECT src, dst FROM g")
    with pytest.raises(tidegraph.Error, match=message):
        db.sql(f"FROM {call}").fetchall()


def test_the_memory_limit_holds(db):
    db.sql("CREATE GRAPH g AS SELECT value AS src, 0 AS dst, value AS ts FROM range(500000)")
    db.sql("SET memory_limit = '16MB'")
    with pytest.raises(tidegraph.OutOfMemoryError, match="pagerank"):
        db.sql("FROM pagerank('g')").fetchall()
    assert db.sql("SELECT count(*) FROM pagerank('g', until => 1000)").fetchone() == (1000,)


def test_to_networkx(db):
    load(db, [[(1, 2, 5, 3), (2, 2, 7, 0)], [(1, 2, 6, 1)]])
    graph = db.graph("g").to_networkx(since=6)
    times = [EPOCH + datetime.timedelta(seconds=it) for it in (6, 7)]
    expected = [(1, 2, {"ts": times[0], "w": 1}), (2, 2, {"ts": times[1], "w": 0})]
    assert isinstance(graph, networkx.MultiDiGraph) and list(graph.edges(data=True)) == expected


@pytest.mark.skipif(not SHARED.exists(), reason="there is no shared data")
@pytest.mark.parametrize("file", ["forum/edges.csv.gz", "benchmarks/CollegeMsg.txt.gz"])
def test_real_graphs_against_igraph(db, file):
    db.sql("CREATE GRAPH g FROM ?", [SHARED / "data" / file])
    pairs = db.sql("SELECT DISTINCT src, dst FROM g WHERE src <> dst").fetchall()
    directed = igraph.Graph.TupleList(pairs, directed=True)
    simple = directed.as_undirected()

    def ours(call, column):
        values = dict(db.sql(f"SELECT node, {column} FROM {call}").fetchall())
        return [values[name] for name in directed.vs["name"]]

    assert ours("pagerank('g')", "score") == pytest.approx(directed.pagerank(), abs=1e-6)
    assert ours("cores('g')", "core") == simple.coreness()
    clustering = simple.transitivity_local_undirected(mode="zero")
    assert ours("triangles('g')", "clustering") == pytest.approx(clustering)
    for mode, strong in ("weak", "false"), ("strong", "true"):
        found = groups(enumerate(ours(f"components('g', {strong})", "component")))
        assert by_size(found) == by_size(directed.connected_components(mode))
    if directed.vcount() < 5000:
        assert ours("betweenness('g')", "score") == pytest.approx(directed.betweenness(), abs=1e-6)
    random.seed(0)
    theirs = simple.community_leiden("modularity").membership
    modularity = simple.modularity(ours("communities('g')", "community"))
    assert modularity >= simple.modularity(theirs) - 0.005
