"""Draws a chart in docs/, and prints the manual's tables, from runs with `--json`.

chart.py kernels PEER FIRST HOT     of kernels.py: numba-cuda, cuda-jit's first variants and its hot ones
chart.py experts PEER OURS          of experts.py; numba-cuda needs only the suite `classics`
"""

import json
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Rows = dict[str, dict[str, float]]  # the figures of each kernel
Run = dict[str, Rows]  # by suite
GREY, LIGHT, DARK = "#b0b0b0", "#7fb2dd", "#14568f"


def ratios(rows: Rows, own: str, other: str) -> list[float]:
    return [row[own] / row[other] for row in rows.values()]


def print_table(heads: Sequence[str], rows: Rows, unit: str, columns: Sequence[Sequence[float]]) -> None:
    print(f"| Kernel | {' | '.join(heads)} |\n|---{'|--:' * len(heads)}|")
    for (name, row), *figures in zip(rows.items(), *columns, strict=True):
        print(f"| {name} | {row[unit]:.0f} | {' | '.join(f'{each:.2f}' for each in figures)} |")
    means = " | ".join(f"**{statistics.geometric_mean(column):.2f}**" for column in columns)
    print(f"| **Geometric mean** | | {means} |\n")


def draw_bars(axes: Axes, rows: Rows, series: dict[tuple[str, str], list[float]], ticks: list[float]) -> None:
    """`series` has the ratios for each label and colour."""
    height, places = 0.8 / len(series), np.arange(len(rows))
    for number, ((label, colour), values) in enumerate(series.items()):
        shift = height * (number - (len(series) - 1) / 2)
        axes.barh(places + shift, np.array(values) - 1, height, left=1, color=colour, label=label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(ticks[0] / 2, ticks[-1] * 1.6))
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_yticks(places, list(rows))
    axes.minorticks_off()
    axes.invert_yaxis()


def kernels(peer: Run, first: Run, hot: Run) -> Figure:
    figure = Figure(figsize=(2 + 4.5 * len(hot), 5.5), layout="constrained")
    labels = ("numba-cuda", GREY), ("cuda-jit, first variant", LIGHT), ("cuda-jit, hot", DARK)
    for axes, (suite, rows) in zip(figure.subplots(1, len(hot), squeeze=False)[0], hot.items(), strict=True):
        columns = [ratios(run[suite], "us", "cpp_us") for run in (peer, first, hot)]
        heads = "C++, µs", "`__restrict__`", "numba-cuda", "First variant", "Hot"
        print_table(heads, rows, "cpp_us", [ratios(rows, "restrict_us", "cpp_us"), *columns])
        draw_bars(axes, rows, dict(zip(labels, columns, strict=True)), [0.1, 0.25, 0.5, 1, 2, 4])
        axes.set(title=f"{suite}.py", xlabel="time over CUDA C++ (left is faster)")
    return figure


def experts(peer: Run, ours: Run) -> Figure:
    for suite, rows in ours.items():
        runs = {name: run[suite] for name, run in (("numba-cuda", peer), ("cuda-jit", ours)) if suite in run}
        columns = [ratios(each, "us", "expert_us") for each in runs.values()]
        print_table(["Expert, µs", *runs], rows, "expert_us", columns)
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    labels = ("numba-cuda", GREY), ("cuda-jit", DARK)
    columns = [ratios(run["classics"], "us", "expert_us") for run in (peer, ours)]
    draw_bars(axes, ours["classics"], dict(zip(labels, columns, strict=True)), [1, 2, 10, 100, 1000])
    for bars, column in zip(axes.containers, columns, strict=True):
        for bar, ratio in zip(bars, column, strict=True):
            place = max(1, ratio) * 1.05, bar.get_y() + bar.get_height() / 2
            axes.text(*place, f"{ratio:.{2 if ratio < 10 else 0}f}", va="center", fontsize=8)
    axes.set(xlabel="time over the fastest of cuBLAS, PyTorch, Triton and hand-tuned CUDA C++")
    return figure


def main() -> None:
    name, *paths = sys.argv[1:]
    draw = {"kernels": kernels, "experts": experts}[name]
    figure = draw(*(json.loads(Path(path).read_text()) for path in paths))
    handles, labels = figure.axes[-1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart"})
    figure.savefig(
        Path(__file__).parents[2] / "docs" / f"{name}.svg",
        metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
    )


if __name__ == "__main__":
    main()
