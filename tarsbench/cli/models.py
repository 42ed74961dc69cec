import inspect
import json
import re
from typing import Annotated, Any

import typer

from tarsbench.cli.options import Assignments, prints_to_stderr


def models(
    name: Annotated[
        str | None, typer.Argument(help="A built-in name, package.module:Class or file.py:Class.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Run the contract that every model must pass.")
    ] = False,
    assignments: Assignments = None,
) -> None:
    """List the models, or show one's parameters and search space."""
    from tarsbench.config.set_flag import parse_assignments
    from tarsbench.models.registry import MODELS
    from tarsbench.report.terminal import aligned

    params = {key.rpartition(".")[2]: value for key, value in parse_assignments(assignments or []).items()}
    if check:
        passed = [_check(one, params) for one in ([name] if name else MODELS)]
        raise typer.Exit(0 if all(passed) else 1)
    if name:
        _describe(name, params)
    else:
        print(aligned([(one, about) for one, (_, about) in MODELS.items()]))


def _describe(name: str, params: dict[str, Any]) -> None:
    from tarsbench.core.model import Learner
    from tarsbench.experiment.default_spaces import default_space
    from tarsbench.experiment.space import make_space
    from tarsbench.plugins.reference import find_model
    from tarsbench.report.terminal import aligned

    with prints_to_stderr():
        ref = find_model(name)
        where = f"parameters of {name}"
        values = ref.resolve(params, where)
        traits = ref.traits(values)
        searched = {key: given for key, given in (default_space(ref) or {}).items() if key not in params}
        space = make_space(searched, values, lambda candidate: ref.resolve(params | candidate, where))
    fields = ref.cls.Params.model_fields if issubclass(ref.cls, Learner) else {}
    kind = "Learns online." if traits.learns_online else "Learns in batch, and is refitted in TOO."
    if traits.in_blocks:
        kind = "Learns in blocks: in TOO it is updated at the refit points."
    rows = [
        (key, json.dumps(value), getattr(fields.get(key), "description", None) or "")
        for key, value in values.items()
    ]
    table = aligned([("parameter", "value", "meaning"), *rows]) if rows else "It has no parameters."
    about, *_ = re.split(r"\n\n(?:Args:|Example:|Attributes:|>>>)", inspect.getdoc(ref.cls) or name)
    print(about, kind, table, sep="\n\n")
    if space:
        print()
        print(aligned([("searched", "over"), *((key, str(span)) for key, span in space.items())]))


def _check(name: str, params: dict[str, Any]) -> bool:
    from tarsbench.testing import check_model

    with prints_to_stderr():
        verdicts = check_model(name, **params)
    print(name)
    for rule, status, detail in verdicts:
        print(f"  {status:8}{rule}: {detail}" if detail else f"  {status:8}{rule}")
    return all(verdict.status != "FAILED" for verdict in verdicts)
