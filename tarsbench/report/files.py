"""All the files that show a run's results."""

from collections.abc import Iterator

from tarsbench.report.frames import FRAMES
from tarsbench.report.latex import as_latex
from tarsbench.report.markup import as_markdown
from tarsbench.report.results import Results
from tarsbench.report.spreadsheet import to_csv
from tarsbench.report.tables import make_tables
from tarsbench.report.times import times_table

FILES = [*FRAMES, "tables.md", "tables.tex", "times.md", "times.tex", "report.html"]  # and the figures


def result_files(results: Results) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content."""
    from tarsbench.report.html import page_and_figures  # Matplotlib is slow to import

    for name, make_frame in FRAMES.items():
        yield name, to_csv(make_frame(results)).encode()
    tables = make_tables(results)
    times = [times_table(results)]  # apart, since they alone differ from run to run
    for name, own in (("tables", tables), ("times", times)):
        yield f"{name}.md", as_markdown(own).encode()
        yield f"{name}.tex", as_latex(own, results.tables).encode()
    yield from page_and_figures(results, tables + times)
