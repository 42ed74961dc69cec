from pathlib import Path
from typing import Annotated

import typer

from tarsbench.core.errors import ConfigError


def check(
    results: Annotated[Path, typer.Argument(metavar="RESULTS_CSV")],
    expected: Annotated[Path, typer.Argument(metavar="EXPECTED_CSV")],
    tolerance: Annotated[float, typer.Option(min=0, help="How far a metric may move.")] = 0.001,
    update: Annotated[bool, typer.Option("--update", help="Make the results the expected table.")] = False,
) -> None:
    """List each cell that moved, is missing or is new."""
    from tarsbench.report.check import compare, is_from_a_run, read_cells, write_expected
    from tarsbench.report.run_folder import read_record
    from tarsbench.report.terminal import one_line

    found = read_cells(results)
    earlier = {} if update and not expected.exists() else read_cells(expected)
    if update and earlier:
        in_a_run = expected.name in read_record(expected.parent).get("files", [])
        swapped = is_from_a_run(earlier) and not is_from_a_run(found)
        if in_a_run or swapped or results.samefile(expected):
            raise ConfigError(
                f"--update would replace the results {expected}; name the results before the expected table"
            )
    changes = compare(found, earlier, tolerance)
    print("\n".join(map(one_line, changes)) or f"All {len(found)} cells are as expected.")
    if update:
        write_expected(expected, found, earlier)
    raise typer.Exit(1 if changes and not update else 0)
