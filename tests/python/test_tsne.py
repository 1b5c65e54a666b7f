"""The example that draws a label model's embeddings."""

import runpy
from pathlib import Path

from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

EXAMPLE = Path(__file__).parents[2] / "examples/viewers_tsne.py"


def test_payers_lie_together_in_the_figure(db, tmp_path):
    example, figure = runpy.run_path(str(EXAMPLE)), tmp_path / "figure.svg"
    example["load"](db, None)
    plane = example["draw"](db, figure, 100)
    counts = plane.viewer.value_counts()
    assert counts["did not pay"] == 50 and 10 < counts["paid"] <= 50
    by_neighbours = KNeighborsClassifier(), plane[["x", "y"]], plane.viewer
    assert cross_val_score(*by_neighbours, scoring="roc_auc").mean() > 0.75
    svg = figure.read_text()
    assert svg.count("<circle") >= len(plane) and "did not pay" in svg
