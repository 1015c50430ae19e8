"""The share of visitors who had their page in time, on each kind of day."""

from pathlib import Path

from matplotlib.figure import Figure

from loadtest.bad_day.day import QUICK_SECONDS, Day

COLOURS = {"herdless": "#0072b2", "nginx": "#9a9a9a", "Varnish": "#cfcfcf"}


def draw(days: dict[str, dict[str, Day]], picture: Path) -> None:
    figure = Figure(figsize=(9, 1.2 + 0.65 * len(days)), layout="constrained")
    panel = figure.subplots()
    proxies = list(next(iter(days.values())))
    height = 0.8 / len(proxies)
    for place, proxy in enumerate(proxies):
        shares = [100 * by_proxy[proxy].quick_share for by_proxy in days.values()]
        bars = panel.barh([row - 0.4 + (place + 0.5) * height for row in range(len(days))], shares, height,
                          color=COLOURS[proxy], label=proxy)
        panel.bar_label(bars, fmt="%.1f%%", padding=3, fontsize=8)
    panel.set_yticks(range(len(days)), list(days))
    panel.invert_yaxis()
    panel.set(xlim=(0, 108), xlabel=f"% of visitors who had their page within {QUICK_SECONDS} s")
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(proxies), frameon=False)
    figure.savefig(picture, dpi=90)
