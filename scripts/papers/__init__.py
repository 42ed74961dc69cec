"""What the two reproductions share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from tarsbench.core.files import atomic, write_text
from tarsbench.experiment.api import prepare
from tarsbench.report.drawing import to_bytes
from tarsbench.report.markup import as_plain, escape_markdown, markdown_table
from tarsbench.report.results import Results
from tarsbench.report.tables import make_tables

CONFIGS = Path(__file__).parents[2] / "configs"


def run_config(name: str, out: Path, **settings: Any) -> Results:
    results = prepare(CONFIGS / f"{name}.yaml", settings).run(out / name)
    print(as_plain(make_tables(results)), end="\n\n", flush=True)
    return results


def save_table(path: Path, tables: dict[str, Sequence[Sequence[object]]]) -> None:
    """Print and write Markdown tables, each under its title."""
    parts = [
        f"## {title}\n\n{markdown_table([[escape_markdown(str(cell)) for cell in row] for row in rows])}\n"
        for title, rows in tables.items()
    ]
    print("\n".join(parts), flush=True)
    write_text(path, "\n".join(parts))


def save_figure(path: Path, axes: Axes) -> None:
    for kind in ("pdf", "png"):
        with atomic(path.with_suffix(f".{kind}")) as file:
            file.write(to_bytes(axes, kind))
