"""Runs the Python examples of the README, of each page under docs/, and of examples/."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import tidegraph

REPOSITORY = Path(__file__).parents[2]
PAGES = [*REPOSITORY.glob("*.md"), *sorted(REPOSITORY.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda it: it.stem)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch, request):
    if any("tidegraph.ray" in example for example in examples(page)):
        request.getfixturevalue("cluster")
    monkeypatch.chdir(tmp_path)
    with tidegraph.connect("source") as source:
        source.sql(
            "COPY (SELECT src, dst, to_unixtime(ts) AS ts FROM simulated_forum(edges => 5000)) "
            "TO 'forum.csv'"
        )
    names = {}
    for number, example in enumerate(examples(page), 1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), names)


def test_pygs_tgn_gains_from_dins():
    command = [sys.executable, REPOSITORY / "examples/pyg_tgn.py"]
    lines = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()
    # The overall gain on this small forum is within the noise of one seed. These gains are not.
    for kind in "sender", "6h", "12h":
        (row,) = (line.split() for line in lines if line.startswith(kind))
        auc = dict(zip(lines[0].split(), row, strict=True))
        assert float(auc["trained_with_dins"]) > float(auc["trained_with_random"]) + 0.05
