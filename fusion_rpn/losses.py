"""The losses of a training, as a table and a plot."""

from pathlib import Path

import numpy as np

from msped_core.files import write_atomically, write_figure

History = list[dict[str, float]]  # For each step: its rate, each loss, and the seconds so far.
_POINTS = 100


def write_losses(history: History, folder: Path) -> None:
    """Write ``losses.csv`` with every step, and ``losses.png`` with the means of a few steps."""
    if not history:
        return
    lines = [",".join(["step", *history[0]])]
    for step, row in enumerate(history, 1):
        lines.append(",".join([str(step), *(f"{value:.6g}" for value in row.values())]))
    write_atomically(folder / "losses.csv", "\n".join(lines) + "\n")
    if len(history) >= 10:
        _plot(history, folder / "losses.png")


def _plot(history: History, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    groups = np.array_split(np.arange(len(history)), min(len(history), _POINTS))
    for name in (name for name in history[0] if name not in ("rate", "seconds")):
        values = np.array([row[name] for row in history])
        axes.plot([g.mean() + 1 for g in groups], [values[g].mean() for g in groups], label=name)
    axes.set(xlabel="step", ylabel="weighted loss", yscale="log")
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    write_figure(path, figure)
