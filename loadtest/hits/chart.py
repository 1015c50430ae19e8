"""A panel of bars for each row that has peers."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from loadtest.hits.rounds import Comparison, Unit
from loadtest.hits.servers import FLOOR, H2O, HERDLESS, NEW_OPENSSL
from loadtest.hits.tables import figure

COLOURS = {HERDLESS: "#0072b2", NEW_OPENSSL: "#7fb8d8", FLOOR: "#e2e2e2", H2O: "#e2e2e2"}
PEER_COLOUR = "#9a9a9a"
AXES = {Unit.RATE: "thousands per server CPU-second (more is better)", Unit.TIME: "ms, log scale (less is better)"}


def _draw_row(panel: Any, row: Comparison) -> None:
    names = list(row.samples)
    for place, (name, values) in enumerate(row.samples.items()):
        median = statistics.median(values)
        panel.barh(place, median, color=COLOURS.get(name, PEER_COLOUR), height=0.7)
        panel.plot([min(values), max(values)], [place, place], color="#222222", linewidth=0.8)
        panel.annotate(figure(median), (max(values), place), (4, 0), textcoords="offset points", va="center",
                       fontsize=9, fontweight="bold" if name == HERDLESS else "normal")
    every = [value for values in row.samples.values() for value in values]
    if row.unit is Unit.TIME:
        panel.set(xscale="log", xlim=(min(every) / 3, max(every) * 3))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.minorticks_off()
    else:
        panel.set_xlim(0, max(every) * 1.15)
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.set_xlabel(AXES[row.unit], fontsize=8)
    panel.tick_params(labelsize=9, left=False)
    panel.spines[["top", "right"]].set_visible(False)
    panel.set_title(row.title, loc="left", fontsize=10, fontweight="bold")
    if lead := row.lead():
        panel.set_title(f"{lead[0]:.2f}x (target {row.target}x)", loc="right", fontsize=9,
                        color=COLOURS[HERDLESS] if lead[0] >= row.target else "#cc3311")


def draw(rows: Sequence[Comparison], picture: Path) -> None:
    columns = min(len(rows), 3)
    lines = math.ceil(len(rows) / columns)
    chart = Figure(figsize=(5.4 * columns, 2.1 * lines + 0.4), layout="constrained")
    chart.suptitle("One core each. Bars are medians, lines are ranges, and ratios are to the best peer.", fontsize=9)
    for number, row in enumerate(rows, 1):
        _draw_row(chart.add_subplot(lines, columns, number), row)
    picture.parent.mkdir(parents=True, exist_ok=True)
    chart.savefig(picture, dpi=90)
