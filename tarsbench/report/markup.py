"""Tables as plain text and as Markdown."""

import re
from collections.abc import Sequence

from tarsbench.report.table import Column, Table, TableCell
from tarsbench.report.terminal import aligned, one_line


def as_plain(tables: list[Table]) -> str:
    """A block for each table and dataset, so that lines stay short."""
    blocks = []
    said: set[str] = set()
    for table in tables:
        for dataset in dict.fromkeys(column.dataset for column in table.columns):
            blocks.append(_plain_block(table, dataset))
        blocks[-1] += map(one_line, table.numbered_notes)
        sentences = table.legend_sentences(best="has a *", tied="A figure between _ and _")
        unsaid = [sentence for sentence in sentences if sentence not in said]
        blocks[-1].append(one_line(" ".join(unsaid)))
        said.update(unsaid)
    return "\n\n".join("\n".join(filter(None, lines)) for lines in blocks)


def _plain_block(table: Table, dataset: str) -> list[str]:
    places = [place for place, column in enumerate(table.columns) if column.dataset == dataset]
    columns = [table.columns[place] for place in places]
    rows = [["model", *map(_head_within_dataset, columns)]]
    for model, cells in table.all_rows:
        rows.append([model, *(_cell_text(cells[place], best="{}*", tied="_{}_") for place in places)])
    return [one_line(f"{table.title} on {dataset}"), aligned(rows), one_line(table.counts(columns))]


def _head_within_dataset(column: Column) -> str:
    return column.group if column.head == column.dataset else column.head


def as_markdown(tables: list[Table]) -> str:
    paragraphs = []
    for table in tables:
        rows = [["model", *(escape_markdown(f"{column.group} {column.head}") for column in table.columns)]]
        for model, cells in table.all_rows:
            texts = [_cell_text(cell, best="**{}**", tied="<ins>{}</ins>") for cell in cells]
            rows.append([escape_markdown(model), *texts])
        paragraphs += [f"## {escape_markdown(table.title)}", markdown_table(rows)]
        paragraphs += map(escape_markdown, [table.legend(), table.counts(), *table.numbered_notes])
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The texts must be escaped already. The first row is the header."""
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def escape_markdown(text: str) -> str:
    text = re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _cell_text(cell: TableCell, best: str, tied: str) -> str:
    """`best` and `tied` are the formats of such figures."""
    figure = cell.styled(best, tied) + cell.mark
    return " ".join(filter(None, [figure, cell.spread, cell.references]))
