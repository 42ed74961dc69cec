"""Lay a table out so that it fits a column or a page. No package may be needed, so none can scale it."""

import re
import textwrap
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from tarsbench.report.latex_text import text_width
from tarsbench.report.table import Table, TableCell

COLUMN_GAP = 10  # between an article's two columns; all widths are in points
TINY_DIGIT = 3.41
BOLD = 1.16  # how much wider bold type is
FEW_COLUMNS = 4  # only so many are kept in one column of a page at the price of broken lines
LONGEST_LABEL = 16  # the characters on a line of a model's label, where labels are broken


class Style(NamedTuple):
    size: str  # LaTeX's name for it
    digit: float  # the width of a digit in that size
    padding: float  # on each side of a column
    std_beside: bool = False  # and not below the figure
    breaks_lines: bool = False  # in labels, headings, intervals and references


# From the roomiest to the tightest.
STYLES = [
    Style("footnotesize", 4.25, 3, std_beside=True),
    Style("footnotesize", 4.25, 3),
    Style("scriptsize", 3.99, 2),
    Style("scriptsize", 3.99, 1.5, breaks_lines=True),
]


@dataclass(frozen=True)
class Layout:
    """Some neighbouring columns of a table, in one style."""

    table: Table
    places: list[int]  # of the columns
    style: Style
    is_wide: bool  # whether it spans both columns of a page

    @property
    def groups(self) -> list[tuple[str, list[int]]]:
        """Each upper heading, with the places of the columns below it."""
        runs = groupby(self.places, lambda place: self.table.columns[place].group)
        return [(group, list(places)) for group, places in runs]

    def label_lines(self, label: str) -> list[str]:
        if not self.style.breaks_lines or len(label) <= LONGEST_LABEL:
            return [label]
        parts = re.split("(?<=:)", label)  # as in file.py:Class
        return [line for part in parts for line in textwrap.wrap(part, LONGEST_LABEL)]

    def head_lines(self, place: int) -> list[str]:
        head = self.table.columns[place].head
        return re.split(r" |(?=@)", head) if self.style.breaks_lines else [head]

    def beside(self, cell: TableCell) -> str:
        """What follows a cell's figure on its line."""
        return cell.spread if cell.std and self.style.std_beside else ""

    def below(self, cell: TableCell) -> list[str]:
        """The lines in small type under a cell's figure."""
        lines = ["" if self.beside(cell) else cell.spread, cell.references]
        if self.style.breaks_lines:
            lines = [part for line in lines for part in re.split(r"(?<=[,)]) ", line)]
        return [line for line in lines if line]

    @property
    def width(self) -> float:
        padding = 2 * self.style.padding
        labels = [line for label, _ in self.table.all_rows for line in self.label_lines(label)]
        width = self._widest(["Model", *labels]) + padding
        for group, places in self.groups:
            columns = sum(self._column_width(place) + padding for place in places)
            width += max(columns, self._widest([group]) + padding)
        return width

    def _column_width(self, place: int) -> float:
        widths = [self._widest(self.head_lines(place))]
        for _, cells in self.table.all_rows:
            cell = cells[place]
            figure = self._widest([cell.text]) * (BOLD if cell.best else 1)
            widths.append(figure + self._widest([f"{cell.mark} {self.beside(cell)}".rstrip()]))
            widths += [text_width(line) * TINY_DIGIT for line in self.below(cell)]
        return max(widths)

    def _widest(self, lines: list[str]) -> float:
        return max(map(text_width, lines), default=0) * self.style.digit


def lay_out(table: Table, page_width: float) -> list[Layout]:
    """One layout for the whole table if it fits the page, and else one for each run of columns that does."""
    layouts: list[Layout] = []
    for places in _unbroken_runs(table, page_width):
        joined = _fit(table, layouts[-1].places + places, page_width) if layouts else None
        if joined:
            layouts[-1] = joined
        else:
            layouts.append(_fit(table, places, page_width) or Layout(table, places, STYLES[-1], True))
    return layouts


def _unbroken_runs(table: Table, page_width: float) -> list[list[int]]:
    """The columns of a group stay together, unless they cannot."""
    runs = []
    for _, places in Layout(table, list(range(len(table.columns))), STYLES[0], True).groups:
        runs += [places] if _fit(table, places, page_width) else [[place] for place in places]
    return runs


def _fit(table: Table, places: list[int], page_width: float) -> Layout | None:
    """The roomiest style that fits a column or, if none does, the page."""
    if table.most_columns and len(places) > table.most_columns:
        return None
    for style in STYLES:
        narrow = Layout(table, places, style, is_wide=False)
        is_cramped = style.breaks_lines and len(places) > FEW_COLUMNS
        if not is_cramped and narrow.width <= (page_width - COLUMN_GAP) / 2:
            return narrow
    for style in STYLES:
        wide = Layout(table, places, style, is_wide=True)
        if wide.width <= page_width:
            return wide
    return None
