"""The benchmarks' results, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass


class BenchError(Exception):
    """The benchmark can't give a result that deserves trust."""


class SkippedError(Exception):
    """This machine lacks what a suite needs."""


@dataclass(frozen=True)
class Figure:
    """A measurement, and the least or the most that it should be."""

    name: str
    value: float
    # What the value was worked out from.
    basis: str
    least: float | None = None
    most: float | None = None
    unit: str = "x"

    @property
    def margin(self) -> float:
        """At least 1 if the target is met."""
        if self.least is not None:
            return self.value / self.least
        assert self.most is not None
        return self.most / max(self.value, self.most / 100)

    @property
    def target(self) -> str:
        bound = f"≥ {self.least:g}" if self.least is not None else f"≤ {self.most:g}"
        return bound + self.unit


def micros(seconds: float) -> str:
    return f"{1e6 * seconds:,.0f}"


def print_cells(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(first: str, *numeric: str) -> None:
    print_cells(first, *numeric)
    print_cells("---", *["---:"] * len(numeric))


def print_targets(figures: Sequence[Figure]) -> None:
    print("## Targets\n")
    print_cells("work", "measured", "target", "met", "from")
    print_cells("---", "---:", "---:", "---", "---")
    for figure in figures:
        met = "yes" if figure.margin >= 1 else "**no**"
        print_cells(
            figure.name, f"{figure.value:.2f}{figure.unit}", figure.target, met, figure.basis
        )


def print_chart(figures: Sequence[Figure]) -> None:
    """A Mermaid chart of how far each ratio is past its target."""
    ratios = [figure for figure in figures if figure.unit == "x"]
    if not ratios:
        return
    names = ", ".join(f'"{figure.name.replace("`", "")}"' for figure in ratios)
    top = max(2, *(figure.margin for figure in ratios))
    print(
        "\n```mermaid",
        "xychart-beta horizontal",
        f"  x-axis [{names}]",
        f'  y-axis "times better than the target" 0 --> {top:.1f}',
        f"  bar [{', '.join(f'{figure.margin:.2f}' for figure in ratios)}]",
        f"  line [{', '.join('1' for _ in ratios)}]",
        "```",
        sep="\n",
    )
