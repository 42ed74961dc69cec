"""Tables as LaTeX floats for \\input, which need no package unless booktabs is asked for."""

from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from tarsbench.core.table_options import TableOptions
from tarsbench.report.latex_fit import Layout, lay_out
from tarsbench.report.latex_text import escape_latex
from tarsbench.report.names import safe_names
from tarsbench.report.table import Table, TableCell

MOST_LINES = 36  # of models in one float, so that it fits a page with its caption
Row = list[str]  # the lines of LaTeX of one model


class Rules(NamedTuple):
    top: str
    middle: str
    bottom: str
    under_group: str


PLAIN_RULES = Rules(r"\hline", r"\hline", r"\hline", "")
BOOKTABS_RULES = Rules(r"\toprule", r"\midrule", r"\bottomrule", r"\cmidrule(lr){{{}-{}}}")


def as_latex(tables: list[Table], options: TableOptions) -> str:
    rules = BOOKTABS_RULES if options.booktabs else PLAIN_RULES
    floats = []
    for table, name in zip(tables, safe_names([table.title for table in tables]), strict=True):
        parts = [(own, body) for own in lay_out(table, options.page_width) for body in _bodies(own, rules)]
        for number, (layout, body) in enumerate(parts, 1):
            label = f"{options.label}:{name}" if number == 1 else f"{options.label}:{name}:{number}"
            floats.append(_float(layout, body, label, rules))
    return "\n".join(floats)


def _bodies(layout: Layout, rules: Rules) -> list[list[str]]:
    """The lines of the models, in as many parts as a page's height requires. Any gains end the last."""
    table = layout.table
    rows = [_row(layout, label, cells) for label, cells in table.all_rows]
    bodies: list[list[str]] = [[]]
    for row in rows[: len(table.rows)]:
        if len(bodies[-1]) + len(row) > MOST_LINES:
            bodies.append([])
        bodies[-1] += row
    if table.gains:
        bodies[-1] += [rules.middle, *rows[-1]]
    return bodies


def _float(layout: Layout, body: list[str], label: str, rules: Rules) -> str:
    table, style = layout.table, layout.style
    counts = table.counts([table.columns[place] for place in layout.places])
    caption = f"{table.title}. {table.legend()}".rstrip()
    notes = filter(None, [counts, *table.numbered_notes])
    environment, placement = ("table*", "tp") if layout.is_wide else ("table", "htbp")
    lines = [
        rf"\begin{{{environment}}}[{placement}]",
        # A narrow column cannot justify a caption that is full of labels.
        rf"\sloppy\caption{{{escape_latex(caption)}}}",
        rf"\label{{{label}}}",
        rf"\smallskip\centering\{style.size}\setlength{{\tabcolsep}}{{{style.padding}pt}}",
        rf"\begin{{tabular}}{{l{'c' * len(layout.places)}}}",
        rules.top,
        *_headings(layout, rules),
        rules.middle,
        *body,
        rules.bottom,
        r"\end{tabular}",
    ]
    lines += [rf"\par\smallskip{{\raggedright {escape_latex(note)}\par}}" for note in notes]
    return "\n".join([*filter(None, lines), rf"\end{{{environment}}}", ""])


def _headings(layout: Layout, rules: Rules) -> list[str]:
    groups, underlines = [], []
    for group, places in layout.groups:
        groups.append(rf"\multicolumn{{{len(places)}}}{{c}}{{{escape_latex(group)}}}")
        first = layout.places.index(places[0]) + 2  # LaTeX counts from 1, and the labels come first
        underlines.append(rules.under_group.format(first, first + len(places) - 1))
    heads = [[escape_latex(line) for line in layout.head_lines(place)] for place in layout.places]
    return [
        *_lines([[""], *([group] for group in groups)]),
        "".join(underlines),
        *_lines([["Model"], *heads]),
    ]


def _row(layout: Layout, label: str, cells: list[TableCell]) -> Row:
    """The figures and, in small type below them, their spreads and references."""
    columns = [[escape_latex(line) for line in layout.label_lines(label)]]
    for place in layout.places:
        below = [rf"{{\tiny {_numbers(line)}}}" for line in layout.below(cells[place])]
        columns.append([_figure(layout, cells[place]), *below])
    lines = _lines(columns)
    if len(lines) > 1:
        lines[-1] += "[2pt]"  # or the small type would seem to belong to the next model
    return lines


def _figure(layout: Layout, cell: TableCell) -> str:
    text = replace(cell, text=_numbers(cell.text)).styled(best=r"\textbf{{{}}}", tied=r"\underline{{{}}}")
    if cell.mark:
        text += rf"\textsuperscript{{{escape_latex(cell.mark)}}}"
    return f"{text} {_numbers(layout.beside(cell))}".rstrip()


def _numbers(text: str) -> str:
    """Text of our own, in which a hyphen is a minus sign."""
    return escape_latex(text).replace("-", "$-$").replace("{[}", "[").replace("{]}", "]")


def _lines(columns: list[list[str]]) -> list[str]:
    """Columns of any heights side by side."""
    return [" & ".join(texts) + r" \\" for texts in zip_longest(*columns, fillvalue="")]
