import json
from typing import Annotated

import typer

from tarsbench.cli.options import AsJson, Assignments, dataset_settings
from tarsbench.core.errors import ConfigError, unknown

app = typer.Typer(no_args_is_help=True, help="List, fetch and inspect datasets.", rich_markup_mode=None)


@app.command("list")
def list_datasets() -> None:
    """The named datasets, and where each is."""
    from tarsbench.data.builtin.catalogue import CATALOGUE
    from tarsbench.data.builtin.download import find
    from tarsbench.report.terminal import aligned

    rows = [
        (name, entry.about, str(find(entry, entry.ratings_file) or "not here"))
        for name, entry in CATALOGUE.items()
    ]
    print(aligned([("name", "about", "file"), *rows, ("demo", "Synthetic ratings of any size", "built in")]))


@app.command()
def fetch(names: Annotated[list[str], typer.Argument(metavar="NAME...")]) -> None:
    """Download named datasets, and verify their checksums."""
    from tarsbench.data.builtin.catalogue import CATALOGUE, NAMES
    from tarsbench.data.builtin.download import locate

    for name in names:
        if name not in NAMES:
            raise ConfigError(unknown("dataset", name, NAMES))
    for name in names:
        entry = CATALOGUE.get(name)
        print(f"{name}: {locate(entry)[entry.ratings_file] if entry else 'built in'}")


@app.command()
def show(
    source: Annotated[str, typer.Argument(metavar="NAME_OR_FILE")],
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """What was understood of a dataset."""
    from tarsbench.data.dataset import load_dataset
    from tarsbench.report.terminal import aligned

    summary = load_dataset(source, **dataset_settings(assignments)).summary()
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        print(aligned([(key.replace("_", " "), _as_text(key, value)) for key, value in summary.items()]))


def _as_text(key: str, value: object) -> str:
    """A delimiter is quoted, or a tab or a space would not show."""
    if isinstance(value, str) and key != "delimiter":
        return value
    return json.dumps(value, ensure_ascii=False)
