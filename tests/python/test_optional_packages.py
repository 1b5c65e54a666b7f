"""Without torch, with another torch, and without pyarrow, all works that does not need them."""

import subprocess
import sys
import textwrap

import pytest

import tidegraph

JOB = """
    db = tidegraph.connect("db")
    db.sql("CREATE GRAPH IF NOT EXISTS g AS SELECT * FROM simulated_forum(edges => 3000)")
    db.sql("TRAIN MODEL m USING PULSE ON g WITH (epochs = 2, device = 'auto', precision = 'f32')")
    assert db.sql("SELECT auc FROM (EVALUATE MODEL m) WHERE kind = 'overall'").fetchone()[0] > 0.7
    assert "libtorch" not in open("/proc/self/maps").read()
    try:
        db.sql("TRAIN MODEL n USING TGN ON g")
    except tidegraph.InvalidError as error:
        print(error)
"""


def run(folder, script, without=(), before=""):
    """The output of `script` in a new interpreter that cannot import the packages `without`."""
    hide = f"import sys; sys.modules.update(dict.fromkeys({without!r}))"
    code = "\n".join([hide, textwrap.dedent(before), "import tidegraph", textwrap.dedent(script)])
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_main_job_needs_only_numpy(tmp_path):
    output = run(tmp_path, JOB, without=("tidegraph_torch", "torch", "pyarrow", "pandas"))
    assert "pip install 'tidegraph[torch]'" in output


def test_another_torch_leaves_all_but_the_networks_working(tmp_path):
    another = """
        import importlib.metadata as metadata
        installed = metadata.version
        metadata.version = lambda name: "2.99.0" if name == "torch" else installed(name)
    """
    output = run(tmp_path, JOB, before=another)
    assert "this is 2.99.0" in output and "tidegraph[torch]" in output


def test_batches_are_numpy_arrays_without_torch(tmp_path, forum):
    script = """
        import numpy
        batches = tidegraph.connect("db", read_only=True).graph("g").evaluation_batches()
        assert isinstance(batches[0].src_history.node, numpy.ndarray)
        print(tidegraph.evaluate(batches, [-batch.src for batch in batches]).fetchall())
    """
    batches = forum.graph("g").evaluation_batches()
    expected = tidegraph.evaluate(batches, [-batch.src for batch in batches]).fetchall()
    assert run(tmp_path, script, without=("tidegraph_torch", "torch")) == f"{expected}\n"


@pytest.mark.parametrize(
    "value",
    [
        "1::TINYINT, 2::SMALLINT, -3::INT, row_number() OVER (), 0.5::FLOAT, NULL, NULL::INT AS n",
        "DATE '0001-01-01', DATE '2021-02-28', TIMESTAMP '1969-12-31 23:59:59.5'",
        "TIMESTAMP '2021-01-01' - TIMESTAMP '2021-03-04 05:06:07.25', -12.50::DECIMAL(9, 2)",
        "[1, NULL], [['a'], []], named_struct('a', 1, 'b', ['c'])",
    ],
)
def test_values_without_pyarrow_are_those_of_pyarrow(tmp_path, db, value):
    columns = db.sql(f"SELECT {value}").to_arrow().columns
    expected = tuple(column[0].as_py() for column in columns)
    script = f"print(tidegraph.connect('other').sql({f'SELECT {value}'!r}).fetchone())"
    assert run(tmp_path, script, without=("pyarrow",)) == f"{expected}\n"


def test_pandas_needs_no_pyarrow_and_arrow_says_what_to_install(tmp_path):
    script = """
        rows = tidegraph.connect("db").sql("VALUES (9007199254740993, 'a'), (NULL, 'b')")
        assert rows.to_pandas().iloc[0].tolist() == [9007199254740993, "a"]
        try:
            rows.to_arrow()
        except ImportError as error:
            print(error)
    """
    assert "tidegraph[arrow]" in run(tmp_path, script, without=("pyarrow",))
