"""Draws docs/kernels.svg, and prints the manual's tables, from three runs of `kernels.py --json`."""

import argparse
import json
import statistics
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

SERIES = {
    "peer": ("numba-cuda", "#b0b0b0"),
    "first": ("cuda-jit, first variant", "#7fb2dd"),
    "hot": ("cuda-jit, hot", "#14568f"),
}
TICKS = [0.1, 0.25, 0.5, 1, 2, 4]


def table(suite: str, runs: dict[str, dict], ratios: dict[str, list[float]]) -> str:
    rows = runs["hot"][suite]
    columns = [[row["restrict_us"] / row["cpp_us"] for row in rows.values()], *ratios.values()]
    lines = [
        "| Kernel | C++, µs | `__restrict__` | numba-cuda | First variant | Hot |",
        "|---" + "|--:" * 5 + "|",
    ]
    for (name, row), figures in zip(rows.items(), zip(*columns, strict=True), strict=True):
        lines.append(f"| {name} | {row['cpp_us']:.0f} | " + " | ".join(f"{x:.2f}" for x in figures) + " |")
    means = " | ".join(f"**{statistics.geometric_mean(column):.2f}**" for column in columns)
    return "\n".join([*lines, f"| **Geometric mean** | | {means} |", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, (label, _) in SERIES.items():
        parser.add_argument(name, type=Path, help=f"the run of {label}")
    runs = {name: json.loads(path.read_text()) for name, path in vars(parser.parse_args()).items()}
    suites = list(runs["hot"])
    figure = Figure(figsize=(2 + 4.5 * len(suites), 5.5), layout="constrained")
    for axes, suite in zip(figure.subplots(1, len(suites), squeeze=False)[0], suites, strict=True):
        kernels = list(runs["hot"][suite])
        ratios = {
            name: [run[suite][k]["us"] / run[suite][k]["cpp_us"] for k in kernels]
            for name, run in runs.items()
        }
        print(table(suite, runs, ratios))
        for place, (name, (label, colour)) in enumerate(SERIES.items(), -1):
            lengths = np.array(ratios[name]) - 1
            axes.barh(
                np.arange(len(kernels)) + 0.27 * place, lengths, 0.27, left=1, color=colour, label=label
            )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(
            xscale="log", xlim=(0.05, 6), title=f"{suite}.py", xlabel="time over CUDA C++ (left is faster)"
        )
        axes.set_xticks(TICKS, map(str, TICKS))
        axes.set_yticks(range(len(kernels)), kernels)
        axes.minorticks_off()
        axes.invert_yaxis()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart"})
    figure.savefig(
        Path(__file__).parents[2] / "docs" / "kernels.svg",
        metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
    )


if __name__ == "__main__":
    main()
