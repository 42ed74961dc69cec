"""The contract that every model, ours or a user's, must pass.

>>> assert_contract("mean")
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from tarsbench.core.errors import ModelError
from tarsbench.data.dataset import load_dataset
from tarsbench.plugins.reference import find_model, users_traceback
from tarsbench.testing.rules import RULES, Skip
from tarsbench.testing.subject import RankingSubject, RatingSubject, Subject

SIZE = 600  # ratings


class Verdict(NamedTuple):
    rule: str
    status: str  # ok, skipped or FAILED
    detail: str = ""


def check_model(model: str | type, /, **params: Any) -> list[Verdict]:
    """Try each rule of the contract on a few synthetic ratings.

    Args:
        model: A name, an import path or a class.
        **params: The model's parameters.

    Returns:
        A verdict for each rule.
    """
    ref = find_model(model)
    params = ref.resolve(params, f"parameters of {ref.name}")
    traits = ref.traits(params)
    ratings = load_dataset("demo", size=SIZE).ratings
    verdicts = []
    for applies, kind in ((traits.rates, RatingSubject), (traits.ranks, RankingSubject)):
        if applies:
            subject = kind(lambda rng: ref.create(rng, params), ratings)
            with ref.running():
                verdicts += [Verdict(str(rule.__doc__), *_attempt(rule, subject)) for rule in RULES]
    return verdicts


def _attempt(rule: Callable[[Subject], None], subject: Subject) -> tuple[str, str]:
    try:
        rule(subject)
    except Skip as reason:
        return "skipped", str(reason)
    except (AssertionError, ModelError) as error:
        return "FAILED", str(error)
    except Exception as error:
        return "FAILED", users_traceback(error)
    return "ok", ""


def assert_contract(model: str | type, /, **params: Any) -> None:
    """For a test suite: raise an `AssertionError` that names each broken rule."""
    if broken := [f"{v.rule}: {v.detail}" for v in check_model(model, **params) if v.status == "FAILED"]:
        raise AssertionError("\n".join(broken))
