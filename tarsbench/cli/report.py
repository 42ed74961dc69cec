import sys
from pathlib import Path
from typing import Annotated

import typer


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Output folders of runs or reports.")
    ],
    out: Annotated[Path, typer.Option(help="The output folder. It may be one of them.")],
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An option of the tables, such as tables.digits=3."),
    ] = None,
) -> None:
    """Redraw stored results with other options, and merge folders.

    It runs no model, and needs no data.
    """
    from tarsbench.config.set_flag import parse_assignments
    from tarsbench.experiment.redraw import redraw
    from tarsbench.report.markup import as_plain
    from tarsbench.report.tables import make_tables

    results = redraw(folders, out, parse_assignments(assignments or []))
    print(as_plain(make_tables(results)), flush=True)
    print(f"Wrote {out / 'report.html'} and the tables beside it.", file=sys.stderr)
    raise typer.Exit(0 if results.all_ok else 1)
