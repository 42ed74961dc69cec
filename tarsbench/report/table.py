"""A table's content, whatever it is then written as."""

from dataclasses import dataclass, field
from typing import NamedTuple

SIGNIFICANT = "†"
REFITTED = "‡"


class Column(NamedTuple):
    group: str  # neighbouring columns share this upper heading
    head: str
    dataset: str
    counted: str = ""  # such as "Test ratings scored"
    how_many: str = ""  # such as "2,863 of 20,000 in to on ml-100k"


@dataclass
class TableCell:
    """`text` is our figure, or a word for why there is none. `notes` are numbers of footnotes."""

    text: str = ""
    mark: str = ""
    interval: str = ""
    std: str = ""
    published: str = ""
    best: bool = False
    ties_best: bool = False
    notes: list[int] = field(default_factory=list)

    @property
    def spread(self) -> str:
        return f"± {self.std}" if self.std else self.interval

    @property
    def references(self) -> str:
        """The published figure and the footnotes."""
        return " ".join([self.published, *(f"note {number}" for number in self.notes)]).strip()

    def styled(self, best: str, tied: str) -> str:
        """The text in the format of the best, or of those that cannot be told apart from it, if it is one."""
        if self.best:
            return best.format(self.text)
        return tied.format(self.text) if self.ties_best else self.text


@dataclass
class Table:
    title: str
    columns: list[Column]
    most_columns: int | None = None  # side by side in LaTeX, even if more would fit
    rows: dict[str, list[TableCell]] = field(default_factory=dict)  # by model
    gains: list[TableCell] = field(default_factory=list)  # a last row, if there is one
    sentences: list[str] = field(default_factory=list)  # of the legend, after those on bold and underlines
    notes: list[str] = field(default_factory=list)

    @property
    def cells(self) -> list[TableCell]:
        return [cell for row in self.rows.values() for cell in row]

    @property
    def all_rows(self) -> list[tuple[str, list[TableCell]]]:
        rows = list(self.rows.items())
        return [*rows, ("Gain", self.gains)] if self.gains else rows

    @property
    def numbered_notes(self) -> list[str]:
        return [f"Note {number}: {text}" for number, text in enumerate(self.notes, 1)]

    def add_note(self, text: str) -> int:
        """The number of the footnote with this text."""
        if text not in self.notes:
            self.notes.append(text)
        return self.notes.index(text) + 1

    def counts(self, columns: list[Column] | None = None) -> str:
        """Sentences on how many ratings were scored in these columns, or in all."""
        counts: dict[str, list[str]] = {}
        for column in columns or self.columns:
            if column.how_many:
                counts.setdefault(column.counted, []).append(column.how_many)
        return " ".join(f"{what}: {'; '.join(dict.fromkeys(own))}." for what, own in counts.items())

    def legend(self) -> str:
        return " ".join(self.legend_sentences(best="is in bold", tied="An underlined figure"))

    def legend_sentences(self, best: str, tied: str) -> list[str]:
        sentences = []
        if any(cell.best for cell in self.cells):
            sentences.append(f"The best {best}.")
        if any(cell.ties_best for cell in self.cells):
            sentences.append(f"{tied} cannot be told apart from the best (paired, Holm, 5%).")
        return sentences + self.sentences
