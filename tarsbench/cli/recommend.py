import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer.core import TyperCommand

from tarsbench.cli.options import AsJson, OwnModel, SavedModel, only_one, prints_to_stderr
from tarsbench.core.errors import ConfigError

if TYPE_CHECKING:
    import pandas as pd

TAKE_SEVERAL = ("--user", "--history")


class SeveralValues(TyperCommand):
    """Reads `FILE --user a b` as `FILE --user a --user b`, since an option takes only one value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or args[0].startswith("-"):  # the file comes later, and must not be taken for a value
            return super().parse_args(ctx, args)
        spelt_out: list[str] = []
        for argument in args:
            if len(spelt_out) > 1 and spelt_out[-2] in TAKE_SEVERAL and not argument.startswith("-"):
                spelt_out.append(spelt_out[-2])
            spelt_out.append(argument)
        return super().parse_args(ctx, spelt_out)


def _one_file(flag: str, text: str) -> Any:
    return typer.Option(flag, metavar="FILE", help=text)


def recommend(
    file: SavedModel,
    named_users: Annotated[
        list[str] | None, typer.Option("--user", metavar="ID...", help="As the dataset writes them.")
    ] = None,
    users_file: Annotated[list[Path] | None, _one_file("--users", "The users that this file lists.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every user that the model has met.")] = False,
    history: Annotated[
        list[str] | None, typer.Option(metavar="ITEM...", help="A new visitor's items, the latest last.")
    ] = None,
    only: Annotated[
        list[Path] | None, _one_file("--only", "Offer only this file's items, by user if it has users.")
    ] = None,
    exclude: Annotated[
        list[Path] | None, _one_file("--exclude", "Offer none of this file's items, by user if it has users.")
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="DATE", help="Such as 2021-03-13; by default the last rating's time."),
    ] = None,
    k: Annotated[int, typer.Option("-k", min=1, help="How many items.")] = 10,
    min_ratings: Annotated[
        int,
        typer.Option(min=0, help="Leave out items with fewer ratings; 0 lets in unrated ones."),
    ] = 1,
    by: Annotated[
        str | None,
        typer.Option(metavar="ORDER", help="For a rating model: interest (the default) or rating."),
    ] = None,
    horizon: Annotated[
        str | None,
        typer.Option(
            metavar="event|moment|future",
            help="Rank for the next event, the next timestamp or all later events; by default as trained.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="CSV", help="Write the lists to this file.")] = None,
    as_json: AsJson = False,
    model: OwnModel = None,
) -> None:
    """The best items for one user, several or all, or for a visitor."""
    from tarsbench.serving.list_file import check_list_target, write_lists
    from tarsbench.serving.saved_models import load

    if sum(map(bool, [named_users, users_file, everyone, history])) != 1:
        raise ConfigError("say whose lists you want, with just one of --user, --users, --all and --history")
    if out and as_json:
        raise ConfigError("give --out, which writes CSV, or --json, not both")
    given = {"at": at, "users": users_file, "only": only, "exclude": exclude}
    options = {name: only_one(cast(Any, values), f"--{name}") for name, values in given.items() if values}
    if out:
        check_list_target(out)  # before the work

    with prints_to_stderr():
        recommender = load(file, model)
        users = recommender.users if everyone else options.pop("users", named_users)
        if named_users and len(named_users) == 1 and not out:
            users = named_users[0]
        lists = recommender.recommend(
            users,
            k=k,
            min_ratings=min_ratings,
            by=cast(Any, by),
            history=history,
            horizon=cast(Any, horizon),
            **options,
        )
    if out:
        write_lists(out, lists)
        print(f"Wrote {out}.", file=sys.stderr)
    else:
        print(_as_json(lists) if as_json else _as_table(lists))


def _as_json(lists: "pd.DataFrame") -> str:
    return json.dumps(lists.astype(object).where(lists.notna(), None).to_dict("records"), indent=2)


def _as_table(lists: "pd.DataFrame") -> str:
    from tarsbench.report.terminal import aligned

    if lists.empty:
        return "No item is left to recommend."
    lists["prediction"] = lists["prediction"].map("{:.3f}".format, na_action="ignore").fillna("")
    texts = lists.loc[:, (lists != "").any()].astype(str)
    return aligned([list(texts.columns), *texts.to_numpy().tolist()])
