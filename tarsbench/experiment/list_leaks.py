"""Detect a file of recommendation lists that has seen the test rows."""

import math

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions
from tarsbench.data.dataset import Dataset
from tarsbench.evaluation.lists import RankRules, make_lists
from tarsbench.plugins.answer_files import encode_pairs, get_indexes
from tarsbench.splits.holdout import RandomSplit, TimeSplit
from tarsbench.splits.leave_one_out import LeaveLastOut
from tarsbench.splits.plan import Plan
from tarsbench.splits.registry import SPLITS

MIN_LEAKED_FRACTION = 0.99  # a precision or a recall that short lists do not reach without the test rows
MAX_CANDIDATE_FRACTION = 0.5  # lists that hold more of the catalogue may well contain every target
MAX_P_VALUE = 1e-9  # of random lists of the same lengths containing as many targets
SEED_COUNT = 10  # the seeds of CL from 0 that a file with no digest is tested against
MAX_Z_SCORE = 6
MIN_TRAINING_PAIRS = 20  # listed ones, to conclude that the lists do not exclude this split's training rows


def find_target_leak(rows: pd.DataFrame, plan: Plan, liked: float | None) -> str | None:
    """Check whether the lists' items were chosen from the test rows.

    An unlisted item ranks last, so such lists score well whatever their order.

    Args:
        rows: The file's rows for `plan`.
        plan: A plan with one cut.
        liked: The run's setting.

    Returns:
        The reason to reject the file, in words that follow its name; or None.
    """
    events, catalogue_size = plan.events, plan.items_before[plan.score_from]
    pairs = events.user * events.n_items + events.item
    training, test = np.unique(pairs[: plan.score_from]), pairs[plan.score_from :]
    listed = np.unique(encode_pairs(rows, events))
    listed = listed[(listed >= 0) & (listed % events.n_items < catalogue_size)]
    listed = listed[np.isin(listed // events.n_items, events.user[plan.scored])]
    unseen = np.setdiff1d(listed, training, assume_unique=True)

    def count_by_user(some_pairs: Array) -> Array:
        return np.bincount(some_pairs // events.n_items, minlength=events.n_users)

    # For each target: the fraction of its user's unseen items that the user's list holds.
    targets = np.unique(pairs[make_lists(plan, RankRules(liked=liked)).rows])
    owners = targets // events.n_items
    fractions = count_by_user(unseen)[owners] / (catalogue_size - count_by_user(training)[owners])
    is_listed = np.isin(targets, unseen)
    if len(targets) and fractions.min() == 1:  # every list is complete
        return None

    if any(len(some) and np.isin(some, test).mean() >= MIN_LEAKED_FRACTION for some in (listed, unseen)):
        cause = "lists only each user's test items, apart from any training items"
    elif (
        len(targets)
        and is_listed.mean() >= MIN_LEAKED_FRACTION
        and fractions.mean() <= MAX_CANDIDATE_FRACTION
        and np.log(fractions[is_listed]).sum() < math.log(MAX_P_VALUE)
    ):
        cause = (
            f"lists {is_listed.sum():,} of the {len(targets):,} test items in only {fractions.mean():.1%} "
            "of the catalogue, as lists of targets and sampled negatives do"
        )
    else:
        return None
    return (
        f"{cause}, so any order would score well; rank the whole catalogue for each user or, "
        "for predicted ratings, name the column `prediction`"
    )


def find_other_split(rows: pd.DataFrame, plan: Plan, dataset: Dataset) -> str | None:
    """Check whether lists with no digest were trained on one of the dataset's default splits, and not `plan`.

    Args:
        rows: The file's rows for `plan`.
        plan: A plan with one cut.
        dataset: The dataset that `plan` splits.

    Returns:
        The reason to reject the file, in words that follow its name; or None.
    """
    events = dataset.events
    pairs, counts = np.unique(events.user * events.n_items + events.item, return_counts=True)
    pairs = pairs[counts == 1]  # a repeated pair can be on both sides of a cut
    ranks = rows.groupby("user")["value"].rank(ascending=False).to_numpy()
    gains = pd.Series(1 / np.log2(1 + ranks)).groupby(encode_pairs(rows, events)).max()
    gains = gains.reindex(pairs, fill_value=0).to_numpy()
    is_training = np.isin(pairs, _encode_training_pairs(plan, events))

    # Within either part of `plan`, another random split is independent of lists that were not made from it.
    for seed in range(SEED_COUNT):
        is_other_training = np.isin(pairs, _encode_training_pairs(RandomSplit().plan(events, seed), events))
        for part in (is_training, ~is_training):
            if abs(_compute_z_score(gains[part], is_other_training[part])) > MAX_Z_SCORE:
                return f"has lists that depend on the training rows of cl with seed {seed}, another split"
    if events.time is None:
        return None
    for name, split in SPLITS.items():
        if split not in (TimeSplit, LeaveLastOut):
            continue
        for ties in ("sequential", "together"):
            other_training = _encode_training_pairs(split.parse({"ties": ties}).plan(events), events)
            listed = pairs[(gains > 0) & is_training]
            known_count = np.isin(listed % events.n_items, other_training % events.n_items).sum()
            if known_count >= MIN_TRAINING_PAIRS and not np.isin(pairs[gains > 0], other_training).any():
                return f"has lists that exclude the training rows of {name} with ties={ties}, another split"
    return None


def _encode_training_pairs(plan: Plan, events: Interactions) -> Array:
    """Encode the training rows of `plan` as `encode_pairs` does, with the indexes of `events`."""
    training = plan.events[: plan.score_from]
    user = get_indexes(training.users.ids, events.users)[training.user]
    return user * events.n_items + get_indexes(training.items.ids, events.items)[training.item]


def _compute_z_score(values: Array, is_sampled: Array) -> float:
    """Standardise the sum of `values[is_sampled]` under the hypothesis that the sample is random."""
    total, sampled = len(values), int(is_sampled.sum())
    if not 0 < sampled < total or not np.ptp(values):
        return 0.0
    variance = values.var() * sampled * (total - sampled) / (total - 1)
    return (values[is_sampled].sum() - sampled * values.mean()) / math.sqrt(variance)
