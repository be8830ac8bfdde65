"""Cases in CSV or TSV, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from toolhone import limits
from toolhone.errors import InputError
from toolhone.inputs.documents import read_text
from toolhone.values import Json

_DELIMITERS = ",\t;|"
_LISTS = ("expect", "tags", "tag", "forbid", "pool", "allow")
_NO_TOOL = ("none", "no tool", "[]", "-")
_ROWS_ABOVE_HEADER = 20


def read_spreadsheet(path: Path) -> Iterator[tuple[str, Json]]:
    """Each row as a short-form case, with its place."""
    lines = read_text(path).split("\n")
    start, delimiter, header = _header(path, lines)
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))
    body = io.StringIO("\n".join(lines[start:]))
    rows = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and [cell.casefold() for cell in cells] != header:
                place = f"{path.name}, line {start + rows.line_num}"
                yield place, _case(place, header, cells, delimiter)
    except csv.Error as error:
        raise InputError(
            f"{path.name}, line {start + rows.line_num}: {error}. "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header is the first row that names both columns. It also settles the delimiter."""
    filled = ((n, line) for n, line in enumerate(lines, 1) if line.strip(_DELIMITERS + " "))
    for _, (number, line) in zip(range(_ROWS_ABOVE_HEADER), filled, strict=False):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            header = [cell.strip().casefold() for cell in cells]
            if {"input", "expect"} <= set(header):
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise InputError(f'{path.name}: two columns are headed "{twice[0]}". Keep one.')
                return number, delimiter, header
    raise InputError(
        f'{path.name} has no header row with the columns "input" and "expect", '
        "separated by commas, tabs or semicolons. Add one."
    )


def _case(place: str, header: list[str], cells: list[str], delimiter: str) -> Json:
    if any(cells[len(header) :]):
        raise InputError(
            f"{place} has more cells than the header. Put quotes around text with {delimiter!r}."
        )
    if len(cells) <= header.index("expect"):
        raise InputError(
            f'{place} ends before the "expect" column. For no tool, end it with {delimiter!r}.'
        )
    case: Json = {"expect": []}
    for name, cell in zip(header, cells, strict=False):
        if name in _LISTS and cell:
            case[name] = _items(cell.strip("[]"), r"[,;|\n]")
        elif name == "accept" and cell:
            case[name] = _other_answers(cell)
        elif name and cell:
            case[name] = cell
    return case


def _items(cell: str, separators: str) -> list[str]:
    items = (item.strip(" \"'") for item in re.split(separators, cell))
    return [item for item in items if item]


def _other_answers(cell: str) -> list[list[str]]:
    """As in `a | b + c | none`, or in brackets as JSON has them."""
    if re.match(r"\[\s*\[", cell):
        return [_items(names, ",") for names in re.findall(r"\[([^][]*)\]", cell)]
    listed = cell[1:-1] if re.fullmatch(r"\[[^][]+\]", cell) else cell
    answers = _items(listed, r"[,;|\n]")
    return [[] if names.casefold() in _NO_TOOL else _items(names, r"\+") for names in answers]
