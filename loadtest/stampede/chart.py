"""Origin concurrency and client latency over time, for each strategy."""

from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from loadtest.harness.client import Answer


@dataclass
class Run:
    start: float
    answers: list[Answer]
    history: list[tuple[float, int]]
    renders: int
    peak: int

    @property
    def waited(self) -> int:
        return sum(answer.waited for answer in self.answers)

    @property
    def stale(self) -> int:
        return sum(answer.outcome.startswith("STALE") for answer in self.answers)

    @property
    def failed(self) -> int:
        return sum(not answer.ok for answer in self.answers)


def kind_of(answer: Answer) -> str:
    return "failed" if not answer.ok else "stale" if answer.outcome.startswith("STALE") else "fresh"


def draw(loads: dict[str, dict[str, Run]], seconds: float, picture: Path) -> None:
    figure = Figure(figsize=(15, 7.5), layout="constrained")
    for panel, (load, runs) in zip(figure.subfigures(len(loads), 1), loads.items()):
        panel.suptitle(f"A 3 s page at {load}", fontweight="bold")
        upper, lower = panel.subplots(2, len(runs), sharex=True, sharey="row")
        for (name, run), renders, latency in zip(runs.items(), upper, lower):
            renders.set_title(name, fontsize=10)
            renders.fill_between([at - run.start for at, _ in run.history], [count for _, count in run.history],
                                 step="post", color="#555555", linewidth=0)
            for kind, colour in (("fresh", "#0072b2"), ("stale", "#e69f00"), ("failed", "#cc3311")):
                answers = [answer for answer in run.answers if kind_of(answer) == kind]
                latency.scatter([answer.started - run.start for answer in answers],
                                [answer.seconds for answer in answers], s=4, color=colour, label=kind)
            latency.set(xlim=(0, seconds), xlabel="seconds")
        upper[0].set_yscale("symlog", linthresh=1, linscale=0.5)
        upper[0].set(ylabel="renders under way", ylim=(0, 1000))
        upper[0].set_yticks([0, 1, 10, 100, 1000], ["0", "1", "10", "100", "1000"])
        lower[0].set_ylabel("latency (s)")
        lower[-1].legend(loc="upper right", markerscale=3, fontsize=8)
    figure.savefig(picture, dpi=90)
