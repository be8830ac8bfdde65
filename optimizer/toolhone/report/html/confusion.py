"""Where requests went, cut down to what a reader can take in at any size of catalog."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toolhone.verdict.routing import Routing, Tally

_IN_MATRIX = 10
_FLOWS_SHOWN = 10
_TOOLS_SHOWN = 250
_LABEL_CHARS = 16

Flow = tuple[str | None, str | None]


class Axis(NamedTuple):
    """The heading of a row or column: a tool, "no tool" or "any other"."""

    name: str
    is_tool: bool = True

    @property
    def label(self) -> str:
        """The name, cut in the middle if long, since related tools often differ only at one end."""
        half = _LABEL_CHARS // 2
        name = self.name
        return name if len(name) <= _LABEL_CHARS else f"{name[: half - 1]}…{name[-half:]}"


class Cell(NamedTuple):
    """The cases that expected the row's tool and called the column's."""

    row: int
    column: int
    cases: float
    share: float
    """Of its row."""
    right: bool

    @property
    def label(self) -> str:
        """The number of cases, short enough to fit in the cell."""
        if self.cases >= 999.5:
            return f"{self.cases / 1000:.0f}k"
        return "<1" if self.cases < 0.95 else f"{self.cases:.0f}"


class ToolRow(NamedTuple):
    """One tool's line in the table, with a tally for each routing."""

    name: str
    cases: int
    tallies: list[Tally]


@dataclass(frozen=True)
class Confusion:
    """The matrices and tables that show where requests went.

    Each list of figures has one entry for each routing: one alone, or before and after.
    """

    rows: list[Axis]
    columns: list[Axis]
    matrices: list[list[Cell]]
    flows: list[tuple[Flow, list[float]]]
    tools: list[ToolRow]
    tool_count: int

    @property
    def in_matrix(self) -> int:
        """How many tools the matrix shows."""
        return sum(row.is_tool for row in self.rows)


def confusion(*routings: Routing) -> Confusion:
    """Lay out one routing, or those before and after, keeping the largest confusions."""
    names = sorted(
        {name for routing in routings for flow in routing.flows for name in flow if name}
    )
    wrong = _largest_wrong(routings)
    ranked = dict.fromkeys([*(name for flow in wrong for name in flow if name), *names])
    # In a large catalog, rivals stay side by side, so that their cells hug the diagonal.
    shown = names if len(names) <= _IN_MATRIX else list(ranked)[:_IN_MATRIX]
    rows = columns = [Axis(name) for name in shown]
    if any(expected is None for routing in routings for expected, _ in routing.flows):
        rows = [*rows, Axis("no tool", False)]
    columns = [*columns, Axis("no tool", False)]
    if len(shown) < len(names):
        columns.append(Axis("any other", False))
    return Confusion(
        rows=rows,
        columns=columns,
        matrices=[_cells(routing, shown) for routing in routings],
        flows=[
            (f, [routing.flows.get(f, 0) for routing in routings]) for f in wrong[:_FLOWS_SHOWN]
        ],
        tools=_tools(routings, names)[:_TOOLS_SHOWN],
        tool_count=len(names),
    )


def _largest_wrong(routings: Sequence[Routing]) -> list[Flow]:
    """The wrong flows, largest first.

    By the larger of before and after, so that a new confusion ranks with a mended one.
    """
    sizes: dict[Flow, float] = {}
    for routing in routings:
        for expected, called, cases in routing.confusions:
            sizes[expected, called] = max(cases, sizes.get((expected, called), 0))
    return sorted(sizes, key=lambda flow: -sizes[flow])


def _cells(routing: Routing, shown: Sequence[str]) -> list[Cell]:
    places = {name: place for place, name in enumerate([*shown, None])}
    rows: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for (expected, called), cases in routing.flows.items():
        if expected in places:
            rows[places[expected]][places.get(called, len(places))] += cases
    return [
        Cell(row, column, cases, cases / sum(cases_by_column.values()), row == column)
        for row, cases_by_column in sorted(rows.items())
        for column, cases in sorted(cases_by_column.items())
    ]


def _tools(routings: Sequence[Routing], names: Sequence[str]) -> list[ToolRow]:
    rows = []
    for name in names:
        tallies = [routing.tools.get(name, Tally()) for routing in routings]
        rows.append(ToolRow(name, len(tallies[-1].hits | tallies[-1].misses), tallies))
    return sorted(rows, key=_worst_first)


def _worst_first(row: ToolRow) -> tuple[float, float, float]:
    first, last = row.tallies[0].f1 or 0, row.tallies[-1].f1 or 0
    return min(last - first, 0), last, -row.cases
