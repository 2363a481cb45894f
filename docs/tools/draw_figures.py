"""Draws the manual's charts from the tables of performance.md and from figures/roofline.csv.

With --check it draws nothing, and fails if a chart was not drawn from the present data and script.
"""

import argparse
import csv
import hashlib
import io
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1]

# Each colour is drawn as it is on a light page, and a style sheet swaps it on a dark one.
PAPER, INK, FAINT, GRID = "#ffffff", "#1f2328", "#59636e", "#e3e7eb"
BLUE, GREEN, ORANGE = "#2563eb", "#0f8a6b", "#d9730d"
ON_DARK = {
    PAPER: "#131416",
    INK: "#e6e8eb",
    FAINT: "#9ca3ad",
    GRID: "#2e3238",
    BLUE: "#6ea2ff",
    GREEN: "#3ecf9f",
    ORANGE: "#f5a14b",
}
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ridgeline",
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": FAINT,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "grid.color": GRID,
}

SUITE_TITLES = {
    "`dropout`": "dropout",
    "`repeat`": "repeat",
    "`fused`": "a * (a * b) on tiny arrays",
    "`binary`, `add`": "add",
    "`layouts`": "add on random layouts",
    "`binary`, `copy_`": "copy_",
}
PEERS = ["PyTorch", "Inductor", "NumPy", "Numba", "NumExpr", "JAX"]

Speedups = dict[str, dict[str, float]]  # for each workload and peer, the peer's time over ours
Curves = dict[str, list[tuple[int, float]]]  # for each line, bytes and GB/s


def table(header: str) -> dict[str, dict[str, str]]:
    """The table of performance.md whose first line has this text, by first cell and column."""
    page = (DOCS / "performance.md").read_text()
    (text,) = (it for it in re.findall(r"(?:^\|.*\n)+", page, re.M) if header in it.split("\n")[0])
    names, _, *rows = ([it.strip(" *") for it in row.split("|")[1:-1]] for row in text.splitlines())
    return {row[0]: dict(zip(names, row, strict=True)) for row in rows}


def read_speedups() -> Speedups:
    def eager_and_inductor(cell: str) -> dict[str, float]:
        return dict(zip(PEERS[:2], map(float, cell.split("/")), strict=True))

    programs = table("Numba, `parallel=True`")["mean of those"]["[`jit`](numpy.md)"]
    graphs = table("About 4 million elements")["mean"]["float32"]
    models = table("| Job |")["mean"]["Eager's / Inductor's time over ours"]
    suites = table("Each case's fastest")
    return {
        "NumPy programs under jit": {"NumPy": float(programs)},
        "Fused float32 graphs": eager_and_inductor(graphs),
        "Pretrained models": eager_and_inductor(models),
        **{
            title: {peer: float(suites[name][peer]) for peer in PEERS if suites[name][peer]}
            for name, title in SUITE_TITLES.items()
        },
    }


def draw_peers(speedups: Speedups) -> Figure:
    figure = Figure(figsize=(8.4, 6), layout="constrained")
    figure.suptitle("How many times as fast Ridgeline is as each library", weight="bold", size=12)
    note = "Geometric means on a 2-core CPU, on a logarithmic scale. Single cases can lose."
    figure.supxlabel(note, color=FAINT, size=9)
    grid = {"height_ratios": [2, 6, 6], "hspace": 0.08}
    panels = figure.subplots(3, 3, sharex=True, gridspec_kw=grid)
    for index, (title, ratios) in enumerate(speedups.items()):
        axes = panels.flat[index]
        widths = [ratio - 1 for ratio in ratios.values()]
        bars = axes.barh(list(ratios), widths, left=1, height=0.66, color=BLUE)
        axes.bar_label(
            bars, [f"{it:g}" if it >= 10 else str(it) for it in ratios.values()], padding=3
        )
        axes.set_title(title, loc="left", size=10, weight="bold")
        axes.set(xscale="log", xlim=(1, 1000), ylim=(1.5 if index < 3 else 5.5, -0.6))
        axes.set_xticks([1, 10, 100], ["1", "10", "100"])
        axes.minorticks_off()
        axes.tick_params(length=0)
        axes.spines["bottom"].set_visible(False)
        axes.grid(axis="x")
        axes.set_axisbelow(True)
    return figure


def read_curves() -> Curves:
    curves: Curves = {"roof": []}
    for row in csv.DictReader((DOCS / "figures" / "roofline.csv").read_text().splitlines()):
        size, rate = int(row["Working Set"]), float(row["GB/s"])
        curves.setdefault(row["Implementation"], []).append((size, rate))
        if row["Implementation"] == "fuse":
            curves["roof"].append((size, rate * 100 / float(row["Percent of Roof"])))
    return curves


def draw_roofline(curves: Curves) -> Figure:
    figure = Figure(figsize=(8.4, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set_title("a + 0.25 * (b - a) in float32, beside the roof", weight="bold", size=12)
    axes.plot(*zip(*curves["roof"], strict=True), "--", color=INK, label="the roof")
    for name, colour, marker in (("fuse", BLUE, "o"), ("jit", GREEN, "s"), ("NumPy", ORANGE, "^")):
        axes.plot(*zip(*curves[name], strict=True), color=colour, marker=marker, ms=5, label=name)
    axes.set(xscale="log", yscale="log", xlabel="bytes of the inputs and the output", ylabel="GB/s")
    sizes = {2**12: "4 KiB", 2**16: "64 KiB", 2**20: "1 MiB", 2**24: "16 MiB", 2**28: "256 MiB"}
    axes.set_xticks(list(sizes), list(sizes.values()))
    axes.set_yticks(rates := [1, 3, 10, 30, 100, 300], map(str, rates))
    axes.minorticks_off()
    axes.grid()
    axes.legend(frameon=False, ncols=4, loc="lower right")
    return figure


def svg_of(figure: Figure, stamp: str) -> str:
    figure.savefig(file := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
    svg = re.sub(r"'DejaVu Sans'[^;\"]*", "Helvetica, Arial, sans-serif", file.getvalue())
    rules = "".join(
        f'[style*="{part}: {light}"]{{{part}: {dark} !important}}'
        for light, dark in ON_DARK.items()
        for part in ("fill", "stroke")
    )
    style = f"<style>@media (prefers-color-scheme: dark) {{{rules}}}</style>"
    return re.sub(r" +\n", "\n", svg).replace("</svg>", f"{style}\n{stamp}\n</svg>")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_check = parser.parse_args().check
    matplotlib.rcParams.update(STYLE)
    charts: list[tuple[str, Any, Callable[[Any], Figure]]] = [
        ("peers.svg", read_speedups(), draw_peers),
        ("roofline.svg", read_curves(), draw_roofline),
    ]
    for name, data, draw in charts:
        # The drawing's own bytes change with Matplotlib's version, so a digest says what it shows.
        digest = hashlib.sha256(Path(__file__).read_bytes() + repr(data).encode()).hexdigest()
        stamp = f"<!-- Drawn by docs/tools/draw_figures.py: {digest[:16]} -->"
        path = DOCS / "figures" / name
        if not only_check:
            path.write_text(svg_of(draw(data), stamp))
        elif stamp not in path.read_text():
            sys.exit(f"{path} is out of date; run docs/tools/draw_figures.py")


if __name__ == "__main__":
    main()
