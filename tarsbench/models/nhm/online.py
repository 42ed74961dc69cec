"""OnlineUpdating and Prediction (Algorithm 2)."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper, inline, kernel, substep
from tarsbench.models.compiled.linalg import (
    add_outer,
    add_scaled,
    assign,
    dot,
    padded_zeros,
    set_scaled,
    vecmat,
)
from tarsbench.models.compiled.schedule import NO_ROW, Schedule, is_prediction, row_of, same_user_and_time
from tarsbench.models.compiled.stars import level_to_stars
from tarsbench.models.compiled.storage import RaggedIndex
from tarsbench.models.nhm.dynamics import UNIFORM
from tarsbench.models.nhm.emission import FRACTION_PARTS, fill_emission, temper
from tarsbench.models.nhm.table import TimelineTable, gamma_at, open_point, recent_timeline
from tarsbench.models.nhm.timeline import (
    InferenceBuffers,
    infer,
    new_inference_buffers,
    normalized_product,
    revise_pi,
    train_at,
)

# A term of eq. 25 holds a user's gamma and an item's. Each side answers for half of it, so that it can
# revise its half alone.
SIDE_SHARE = 0.5


class OnlineSettings(NamedTuple):
    """The parameters of `NHM` that the kernel reads."""

    time_unit: float  # in seconds
    lag: int  # how many of an owner's last points are inferred again
    power: np.float32  # of the evidence
    example_rate: float


class OwnerBuffers(NamedTuple):
    """The working arrays for one rating's user, or for its item."""

    inference: InferenceBuffers
    gamma: Array  # (types+,): at the rating's time
    evidence: Array  # (types+,): of this rating alone
    beta: Array  # (most recent points, types+)
    gamma_change: Array  # (most recent points, types+): what the rating did to each gamma


def new_owner_buffers(table: TimelineTable, order: int) -> OwnerBuffers:
    types = table.dynamics.phi.types
    most_recent = table.recent.capacity.max(initial=0)
    return OwnerBuffers(
        inference=new_inference_buffers(table.dynamics, order),
        gamma=padded_zeros(types),
        evidence=padded_zeros(types),
        beta=padded_zeros(most_recent, types),
        gamma_change=padded_zeros(most_recent, types),
    )


@kernel
def run_schedule(
    schedule: Schedule,
    users: TimelineTable,
    items: TimelineTable,
    p_sums: Array,
    settings: OnlineSettings,
    u: OwnerBuffers,
    i: OwnerBuffers,
    emission: Array,
    rng: np.random.Generator,
) -> None:
    """Predict and learn the schedule's rows. `emission` is room for eq. 20, of shape (N, J, K+)."""
    trials = len(emission) - 1
    fill_emission(emission, p_sums)
    predicted_row = NO_ROW
    for step in schedule.steps:
        row = row_of(step)
        user = schedule.user[row]
        item = schedule.item[row]
        time = float(math.floor(schedule.seconds[row] / settings.time_unit))
        if not same_user_and_time(schedule, row, predicted_row):
            gamma_at(u.gamma, users, u.inference.trace, user, time)  # eq. 29
        if predicted_row != row:  # a row that was just predicted is learned from the same gammas
            gamma_at(i.gamma, items, i.inference.trace, item, time)  # eq. 30
        if is_prediction(step):
            schedule.predicted[row] = _predict(
                schedule.probabilities[row], emission, u.gamma, i.gamma, i.evidence
            )
            predicted_row = row
            continue

        level = schedule.level[row]
        for j in range(len(emission[level])):
            u.evidence[j] = dot(emission[level, j], i.gamma)  # eq. 23
        vecmat(i.evidence, u.gamma, emission[level])  # eq. 24
        _absorb_evidence(users, u, user, time, settings, rng.random())
        _absorb_evidence(items, i, item, time, settings, rng.random())

        multipliers = (float(level), float(trials))  # of the gammas, in eq. 25's numerator and denominator
        _revise_p(p_sums, users, user, u.gamma_change, settings.lag, True)
        _revise_p(p_sums, items, item, i.gamma_change, settings.lag, False)
        for part in range(FRACTION_PARTS):
            add_outer(p_sums[part], multipliers[part], u.gamma, i.gamma)
            add_scaled(users.p_share[_newest_row(users.recent, user), part], multipliers[part], i.gamma)
            add_scaled(items.p_share[_newest_row(items.recent, item), part], multipliers[part], u.gamma)
        fill_emission(emission, p_sums)
        predicted_row = NO_ROW


@substep
def _predict(q: Array, emission: Array, user_gamma: Array, item_gamma: Array, spare: Array) -> float:
    """Eq. 31: fill `q` with each level's probability. Return the expected stars."""
    expected_level = 0.0
    for level in range(len(emission)):
        vecmat(spare, user_gamma, emission[level])
        q[level] = dot(spare, item_gamma)
        expected_level += level * q[level]
    return level_to_stars(expected_level, len(emission) - 1)


@helper
def _absorb_evidence(
    table: TimelineTable,
    buffers: OwnerBuffers,
    owner: int,
    time: float,
    settings: OnlineSettings,
    draw: float,
) -> None:
    """Add a rating's evidence to the owner's timeline, infer its last points again, and perhaps train theta.

    It reads `buffers.evidence`, updates `buffers.gamma`, and sets `buffers.gamma_change`. `draw` is uniform
    from 0 to 1, and decides both whether to train and at which point.
    """
    dynamics = table.dynamics
    uniform = dynamics.ends[UNIFORM]
    open_point(table, owner, time, buffers.gamma)
    timeline = recent_timeline(table, owner, buffers.beta)
    count = len(timeline.time)
    first = max(count - settings.lag, 0)
    last = count - 1

    for m in range(first, count):
        set_scaled(buffers.gamma_change[m], -1, timeline.gamma[m])
    temper(buffers.evidence, dynamics.phi.types, settings.power)
    normalized_product(timeline.evidence[last], timeline.evidence[last], buffers.evidence, uniform)
    if first == last:  # a short cut through Algorithm 1, as nothing that the networks read has changed
        normalized_product(timeline.alpha[last], timeline.alpha[last], buffers.evidence, uniform)
        assign(timeline.beta[last], timeline.evidence[last])
        assign(timeline.gamma[last], timeline.alpha[last])
    else:
        infer(dynamics, buffers.inference, timeline, first)
    for m in range(first, count):
        add_scaled(buffers.gamma_change[m], 1, timeline.gamma[m])
    assign(buffers.gamma, timeline.gamma[last])

    if draw < settings.example_rate:
        example_point = first + int(draw / settings.example_rate * (count - first))
        train_at(dynamics, buffers.inference, timeline, example_point)
    first_point_changed = table.history.count[owner] <= settings.lag
    if dynamics.learns_pi and first_point_changed:
        revise_pi(dynamics, buffers.inference, timeline, table.pi_share[owner], table.pi_total)


@inline
def _revise_p(
    p_sums: Array, table: TimelineTable, owner: int, gamma_change: Array, lag: int, is_user: bool
) -> None:
    """Bring the terms of eq. 25 from an owner's earlier ratings up to date with the change in its gammas."""
    first_row = table.recent.start[owner]
    count = table.recent.count[owner]
    for part in range(FRACTION_PARTS):
        for m in range(max(count - lag, 0), count):
            share = table.p_share[first_row + m, part]
            if is_user:
                add_outer(p_sums[part], SIDE_SHARE, gamma_change[m], share)
            else:
                add_outer(p_sums[part], SIDE_SHARE, share, gamma_change[m])


@inline
def _newest_row(recent: RaggedIndex, owner: int) -> int:
    return recent.start[owner] + recent.count[owner] - 1
