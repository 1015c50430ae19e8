"""The results as Markdown, and against their targets."""

import statistics
from collections.abc import Sequence

from loadtest.hits.rounds import Comparison, Finding, Plan, Result, Unit
from loadtest.harness.report import Targets, print_table


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _spread(values: list[float] | None) -> str:
    if not values:
        return ""
    return f"{figure(statistics.median(values))} ({figure(min(values))} to {figure(max(values))})"


def _lead(row: Comparison) -> str:
    lead = row.lead()
    return "{:.2f}x {} ({:.2f} to {:.2f})".format(*lead, *row.likely_leads(lead[1])) if lead else ""


def _print_notes(rows: Sequence[Result]) -> None:
    if notes := [row.note for row in rows if row.note]:
        print("\n" + "\n".join(notes))


def print_tables(comparisons: Sequence[Comparison], findings: Sequence[Finding], plan: Plan) -> None:
    for unit in Unit:
        if rows := [row for row in comparisons if row.unit is unit]:
            print_table(f"{unit.value}: median (range)",
                        ["Work", *plan.servers, "Lead over the best peer (95% interval)", "Target"],
                        [[row.title, *(_spread(row.samples.get(name)) for name in plan.servers), _lead(row),
                          f"{row.target}x"] for row in rows])
            _print_notes(rows)
    if findings:
        print_table("herdless alone", ["Measure", "Figure", "Target"],
                    [[row.title, row.figure, row.target] for row in findings])
        _print_notes(findings)


def targets_of(comparisons: Sequence[Comparison], findings: Sequence[Finding]) -> Targets:
    targets = Targets()
    for row in comparisons:
        if lead := row.lead():
            targets.check(lead[0] >= row.target,
                          f"{row.title}: {lead[0]:.2f}x as good as {lead[1]}, for a target of {row.target}x")
    for finding in findings:
        targets.check(finding.met, f"{finding.title}: {finding.figure}, for a target of {finding.target}")
    return targets
