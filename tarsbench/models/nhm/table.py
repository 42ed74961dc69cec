"""What NHM keeps of the timelines of all users, or all items."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import inline
from tarsbench.models.compiled.linalg import assign, fill, padded_zeros
from tarsbench.models.compiled.storage import (
    RaggedIndex,
    empty_index,
    first_after,
    grown,
    list_bounds,
    reserve,
)
from tarsbench.models.nhm.dynamics import FORWARDS, UNIFORM, Dynamics, transition
from tarsbench.models.nhm.emission import FRACTION_PARTS
from tarsbench.models.nhm.network import Trace
from tarsbench.models.nhm.timeline import Timeline


@record("Side", p_share="share", pi_share="origins", pi_total="origin_total", max_recent="kept")
class TimelineTable(NamedTuple):
    """Every time point keeps its gamma. Only the recent ones, which may be inferred again, keep more."""

    dynamics: Dynamics

    history: RaggedIndex  # where each owner's points are, in the next two
    time: Array  # (points,): in time units
    gamma: Array  # (points, types+)

    recent: RaggedIndex  # where each owner's recent points are, in the next three
    evidence: Array  # (recent points, types+)
    alpha: Array  # (recent points, types+)
    # (recent points, FRACTION_PARTS, the partners' types+): its terms of eq. 25, but for its own gamma
    p_share: Array

    pi_share: Array  # (owners, types+): each owner's term of eq. 26
    pi_total: Array  # (types+,): their sum, with one uniform term
    max_recent: int  # the lag, and the L points before it


def empty_table(dynamics: Dynamics, partner_types: int, max_recent: int) -> TimelineTable:
    types = dynamics.phi.types
    return TimelineTable(
        dynamics=dynamics,
        history=empty_index(),
        time=np.zeros(0),
        gamma=padded_zeros(0, types),
        recent=empty_index(),
        evidence=padded_zeros(0, types),
        alpha=padded_zeros(0, types),
        p_share=padded_zeros(0, FRACTION_PARTS, partner_types),
        pi_share=padded_zeros(0, types),
        pi_total=dynamics.ends[UNIFORM].copy(),
        max_recent=max_recent,
    )


def with_room(table: TimelineTable, owners: Array) -> TimelineTable:
    """`table` with room for one more time point for each entry of `owners`."""
    history, (time, gamma) = reserve(table.history, [table.time, table.gamma], owners)
    recent_columns = [table.evidence, table.alpha, table.p_share]
    recent, (evidence, alpha, p_share) = reserve(table.recent, recent_columns, owners, table.max_recent)
    return table._replace(
        history=history,
        time=time,
        gamma=gamma,
        recent=recent,
        evidence=evidence,
        alpha=alpha,
        p_share=p_share,
        pi_share=grown(table.pi_share, len(history.start)),
    )


def with_points(empty: TimelineTable, owner: Array, time: Array) -> tuple[TimelineTable, Array]:
    """An `empty` table given the time points of these time-ordered ratings, and each rating's point.

    Every gamma starts uniform.
    """
    order = np.argsort(owner, kind="stable")
    owner = owner[order]
    time = time[order]
    starts_point = np.r_[True, (owner[1:] != owner[:-1]) | (time[1:] != time[:-1])]
    table = with_room(empty, owner[starts_point])
    table.history.count[:] = table.history.capacity
    table.recent.count[:] = table.recent.capacity
    table.time[:] = time[starts_point]
    table.gamma[:] = table.dynamics.ends[UNIFORM]
    point = np.empty(len(order), np.int32)
    point[order] = np.cumsum(starts_point) - 1
    return table, point


@inline
def recent_timeline(table: TimelineTable, owner: int, beta: Array) -> Timeline:
    """A view of an owner's recent points. The table keeps no beta', so the caller gives room for it."""
    count = table.recent.count[owner]
    first_row = table.recent.start[owner]
    rows = slice(first_row, first_row + count)
    end = table.history.start[owner] + table.history.count[owner]
    points = slice(end - count, end)
    return Timeline(
        table.time[points], table.evidence[rows], table.alpha[rows], beta[:count], table.gamma[points]
    )


@inline
def gamma_at(out: Array, table: TimelineTable, trace: Trace, owner: int, time: float) -> None:
    """Set `out` to an owner's distribution at any `time`."""
    start, stop = list_bounds(table.history, owner)
    times = table.time[start:stop]
    gamma = table.gamma[start:stop]
    count = len(times)
    earlier = count  # how many points there are up to `time`
    if count > 0 and time < times[count - 1]:
        earlier = first_after(times, 0, count, time)
    if count > 0 and earlier == 0:
        assign(out, gamma[0])
    elif count > 0 and times[earlier - 1] == time:
        assign(out, gamma[earlier - 1])
    else:
        transition(out, table.dynamics, trace, gamma, times, earlier - 1, time, FORWARDS)  # eq. 29 and 30


@inline
def open_point(table: TimelineTable, owner: int, time: float, prior: Array) -> None:
    """Add a point at `time`, with the distribution `prior` and no evidence, unless the newest is as late."""
    point = table.history.start[owner] + table.history.count[owner]
    if table.history.count[owner] > 0 and table.time[point - 1] >= time:
        return
    table.history.count[owner] += 1
    table.time[point] = time
    assign(table.gamma[point], prior)

    first_row = table.recent.start[owner]
    if table.recent.count[owner] < table.max_recent:
        table.recent.count[owner] += 1
    else:  # the oldest recent point makes way
        for row in range(first_row, first_row + table.max_recent - 1):
            assign(table.evidence[row], table.evidence[row + 1])
            assign(table.alpha[row], table.alpha[row + 1])
            for part in range(FRACTION_PARTS):
                assign(table.p_share[row, part], table.p_share[row + 1, part])
    new_row = first_row + table.recent.count[owner] - 1
    assign(table.alpha[new_row], prior)
    assign(table.evidence[new_row], table.dynamics.ends[UNIFORM])
    for part in range(FRACTION_PARTS):
        fill(table.p_share[new_row, part], 0)
