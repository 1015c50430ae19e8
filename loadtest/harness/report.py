"""Tables, and the check of a figure against its target."""

from collections.abc import Iterable, Sequence


def percentile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)] if ordered else float("nan")


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, which also reads well in a terminal."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for row in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |", flush=True)


class Targets:
    def __init__(self) -> None:
        self.subject = ""  # put before each text from now on
        self._results: list[tuple[bool, str]] = []

    def check(self, met: bool, text: str) -> None:
        self._results.append((met, self.subject + text))

    def finish(self) -> None:
        """Lists them, and exits with 1 if any was missed."""
        print()
        for met, text in self._results:
            print("met   " if met else "MISSED", text)
        raise SystemExit(0 if all(met for met, _ in self._results) else 1)
