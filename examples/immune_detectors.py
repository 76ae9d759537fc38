"""Draw the detectors that each method grows around a ring of self rows. Needs matplotlib.

python examples/immune_detectors.py docs/immune.png
"""

import sys

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from tocsin.immune import ImmuneEnsemble, NearDeterministicDetector, NegativeSelection, VDetector


def open_ring(n_rows: int) -> np.ndarray:
    random = np.random.default_rng(0)
    angles, radii = random.uniform(0.6, 2 * np.pi - 0.6, n_rows), random.uniform(0.22, 0.33, n_rows)
    return 0.5 + np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def draw(path: str) -> None:
    selves = open_ring(1000)
    figure = Figure(figsize=(13, 4), layout="constrained")
    *panels, last = figure.subplots(1, 4)
    square = {"bounds": (0, 1), "random_state": 0}
    models = (
        NegativeSelection(400, radius=0.05, **square),
        VDetector(0.99, self_radius=0.03, **square),
        NearDeterministicDetector(0.8, **square),
    )
    for panel, model in zip(panels, models, strict=True):
        model.fit(selves)
        balls = [Circle(centre, radius) for centre, radius in zip(model.centres_, model.radii_, strict=True)]
        panel.add_collection(PatchCollection(balls, facecolor="#f6c9a8", linewidth=0))
        panel.add_collection(PatchCollection(balls, facecolor="none", edgecolor="#b5541b", linewidth=0.3))
        panel.set_title(f"{type(model).__name__}\n{model.n_detectors_} detectors")

    ensemble = ImmuneEnsemble(random_state=0).fit(selves)
    x, y = np.meshgrid(*[np.linspace(0, 1, 200)] * 2)
    margins = ensemble.decision_function(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    last.contourf(x, y, -margins, levels=12, cmap="Oranges")
    last.contour(x, y, margins, levels=[0], colors="black", linewidths=0.8)
    last.set_title("ImmuneEnsemble\nforeignness, and the 1% threshold")

    for panel in (*panels, last):
        panel.scatter(*selves.T, s=2, color="#1f4e79")
        panel.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[], aspect="equal")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    draw(sys.argv[1] if len(sys.argv) > 1 else "immune.png")
