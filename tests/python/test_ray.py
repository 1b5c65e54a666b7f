"""CROSS VALIDATE on a cluster of two nodes gives the rows that it gives in one process."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import tidegraph

STUDY = (
    "CROSS VALIDATE PULSE, EDGEBANK ON g BY ? "
    "WITH (negatives = 'random, dins, dins-loop', repeats = 2, epochs = ?, device = 'cpu')"
)


@pytest.fixture
def params(forum):
    return [[forum.graph("g").time_after(share) for share in (0.01, 0.4, 0.7)], 2]


def untimed(rows):
    return rows.to_arrow().drop_columns("seconds")


def busy_worker():
    """A process of our own cluster that is in the middle of a run."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            is_running = "".join(process.cmdline()).startswith("ray::_run")
            if is_running and any("/db/" in file.path for file in process.open_files()):
                return process
    return None


def test_rows_are_those_of_one_process(forum, params, cluster, tmp_path):
    expected = untimed(forum.sql(STUDY, params))
    assert len(expected) == 2 * 2 * 3 * 2 * 7
    assert untimed(tidegraph.ray.cross_validate(tmp_path / "db", STUDY, params)) == expected


@pytest.mark.parametrize(
    "question",
    [
        "count(*) = 0 FOR EACH src BY ? WITH (horizon = '2 days', features = 'users.letters'",
        "count(*) FOR EACH dst BY ? WITH (horizon = '2 days', forest = false",
        "CASE WHEN src = dst THEN 'post' ELSE 'reply' END FOR EACH edge BY ? WITH (seed = 1",
        "letters > 6 FOR EACH node BY ? WITH (seed = 1",
    ],
)
def test_predict_gives_the_rows_of_one_process(forum, params, cluster, question):
    forum.sql("CREATE TABLE users AS SELECT DISTINCT src AS id, length(src) AS letters FROM g")
    study = (
        f"CROSS VALIDATE PULSE ON g PREDICT {question}, nodes = 'users', repeats = 2, epochs = ?)"
    )
    expected = untimed(forum.sql(study, params))
    assert len(expected) == 2 * 2
    assert untimed(tidegraph.ray.cross_validate(forum, study, params)) == expected


def test_a_killed_worker_changes_nothing_and_each_node_gets_one_copy(forum, params, cluster):
    copies, killed = set(), None
    with ThreadPoolExecutor(1) as pool:
        study = pool.submit(tidegraph.ray.cross_validate, forum, STUDY, params)
        while not study.done():
            with contextlib.suppress(FileNotFoundError):
                files = cluster.glob("tidegraph-*/db/FORMAT")
                copies |= {(file, file.stat().st_mtime_ns) for file in files}
            if not killed and (killed := busy_worker()):
                killed.kill()
            time.sleep(0.02)
    assert killed
    assert untimed(study.result()) == untimed(forum.sql(STUDY, params))
    assert len(copies) == 2
    assert not list(cluster.glob("tidegraph-*"))


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("CROSS VALIDATE PULSE ON g BY DAY WITH (epoch = 1)", "epochs"),
        ("SELECT kind FROM (CROSS VALIDATE PULSE ON g BY DAY)", "nothing around it"),
        ("DROP GRAPH g", "one CROSS VALIDATE"),
    ],
)
def test_a_wrong_statement_fails_before_any_task(forum, cluster, statement, complaint):
    with pytest.raises(tidegraph.InvalidError, match=complaint):
        tidegraph.ray.cross_validate(forum, statement)
    assert forum.graph("g").num_edges == 3000
