"""Signs that a file of another library's answers was not made for a split."""

from itertools import product

import pandas as pd

from tarsbench.config.schema import Config
from tarsbench.data.dataset import Dataset
from tarsbench.experiment.list_leaks import find_other_split, find_target_leak
from tarsbench.experiment.model_spec import ModelSpec
from tarsbench.plugins.answer_files import ListFile, PredictionFile, encode_pairs
from tarsbench.splits.base import Split
from tarsbench.splits.digest import compute_split_digest
from tarsbench.splits.plan import Plan
from tarsbench.splits.registry import DEFAULT_SPLIT

ADD_DIGEST = "copy the column `split` from the test.csv that its rows were made for"


def file_objection(model: ModelSpec, dataset: Dataset, split: Split, config: Config) -> str | None:
    """Why the model, if it is such a file, cannot be scored here, in words that follow its name; or None."""
    cls = model.ref.cls
    if not issubclass(cls, ListFile | PredictionFile):
        return None
    table, is_lists = cls.file.table, issubclass(cls, ListFile)
    if is_lists and split.online:
        return "has one list for each user, and the protocol needs several"
    if is_lists and split.cold == "score":
        return "is a file of lists, which can be scored only with `cold: skip`"
    if "split" not in table:
        if is_lists and len(split.parts()) > 1:
            return f"has one list for each user, and the protocol needs several; {ADD_DIGEST}"
        if (count := _count_columns(model, config)) > 1:
            return f"has no column `split`, so it answers one dataset and protocol, not {count}; {ADD_DIGEST}"

    first_digests = None
    for seed in config.seeds:
        plans = [part.plan(dataset.events, seed, dataset.fixed_test) for part in split.parts()]
        digests = [compute_split_digest(plan) for plan in plans]
        first_digests = first_digests or digests
        if digests != first_digests and not {"split", "seed"} & set(table):
            return (
                f"answers the split of one seed, and seed {seed} has another; run one seed, or {ADD_DIGEST}"
            )
        for plan, digest in zip(plans, digests, strict=True):
            if "split" in table and digest not in table["split"].cat.categories:
                return (
                    f"was made for another split: its column `split` has '{table['split'].iloc[0]:.40}', and "
                    f"not '{digest}', the digest of the training rows with seed {seed}; "
                    "give `run` the dataset, protocol, seed and settings that `split` had"
                )
            if is_lists and (
                leak := find_target_leak(cls.file.select_rows(digest, seed), plan, config.liked)
            ):
                return leak
        if "split" not in table:
            rows = cls.file.select_rows(None, seed).drop_duplicates()
            if (
                objection := find_other_split(rows, plans[0], dataset)
                if is_lists
                else _find_surplus(rows, plans)
            ):
                return f"{objection}; if it was made for this one, {ADD_DIGEST}"
    return None


def _count_columns(model: ModelSpec, config: Config) -> int:
    """Count the pairs of a dataset and a protocol that the model's entry does not skip."""
    protocols = [entry.title for entry in config.protocols] or [DEFAULT_SPLIT]
    return sum(
        not any(skip.matches(dataset.title, protocol) for skip in model.entry.skip)
        for dataset, protocol in product(config.datasets, protocols)
    )


def _find_surplus(rows: pd.DataFrame, plans: list[Plan]) -> str | None:
    """Look for predictions of rows that no plan tests. A missing prediction fails the cell later."""
    tests = [plan.events[plan.score_from :] for plan in plans]
    is_tested = pd.Series(False, rows.index)
    for test in tests:
        is_tested |= pd.Index(encode_pairs(rows, test)).isin(test.user * test.n_items + test.item)
    if surplus := max((~is_tested).sum(), len(rows) - sum(map(len, tests))):
        return f"has {surplus:,} predictions for rows that are not in test.csv, so it may be of another split"
    return None
