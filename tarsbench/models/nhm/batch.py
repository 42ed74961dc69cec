"""BatchLearning (Algorithm 2): one pass over all users, or all items, while the other side stands still."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import kernel, substep
from tarsbench.models.compiled.linalg import add_outer, assign, padded_zeros, vecmat
from tarsbench.models.nhm.dynamics import UNIFORM, Dynamics
from tarsbench.models.nhm.emission import temper
from tarsbench.models.nhm.table import TimelineTable, recent_timeline
from tarsbench.models.nhm.timeline import (
    FIRST_POINT,
    InferenceBuffers,
    Timeline,
    infer,
    new_inference_buffers,
    normalized_product,
    revise_pi,
    train_at,
)


class PointRatings(NamedTuple):
    """The ratings, in the order of one side's time points."""

    starts: Array  # (points + 1,): each point's first rating
    level: Array  # (ratings,)
    partner_point: Array  # (ratings,): the rating's point on the other side


class PassInputs(NamedTuple):
    """What stays fixed during a pass."""

    owners: Array  # (owners,): in the order to visit them
    example_counts: Array  # (owners,): how many training examples to draw at each visit
    ratings: PointRatings
    partner_gamma: Array  # (the other side's points, its types+)
    emission: Array  # (N, the other side's types, types+): eq. 20
    power: np.float32  # of the evidence


class PassBuffers(NamedTuple):
    """Room for the parts of a `Timeline` that the table does not keep. Each is (most points, types+)."""

    inference: InferenceBuffers
    evidence: Array
    alpha: Array
    beta: Array


def group_by_point(point: Array, level: Array, partner_point: Array) -> PointRatings:
    order = np.argsort(point, kind="stable")
    starts = np.r_[0, np.cumsum(np.bincount(point))]
    return PointRatings(starts, level[order], partner_point[order])


def new_pass_buffers(table: TimelineTable, order: int) -> PassBuffers:
    evidence, alpha, beta = padded_zeros(3, table.history.count.max(), table.dynamics.phi.types)
    return PassBuffers(new_inference_buffers(table.dynamics, order), evidence, alpha, beta)


@kernel
def run_pass(
    type_counts: Array,
    table: TimelineTable,
    inputs: PassInputs,
    buffers: PassBuffers,
    rng: np.random.Generator,
) -> None:
    """Infer each owner's gammas again, and train theta on them.

    Each rating's product of gammas is added to `type_counts`, which is shaped like `inputs.emission`. So it
    says how many ratings of each level each pair of types is expected to have, for eq. 25.
    """
    dynamics = table.dynamics
    for visit, owner in enumerate(inputs.owners):
        start = table.history.start[owner]
        count = table.history.count[owner]
        timeline = Timeline(
            table.time[start : start + count],
            buffers.evidence[:count],
            buffers.alpha[:count],
            buffers.beta[:count],
            table.gamma[start : start + count],
        )
        rating_starts = inputs.ratings.starts[start:]
        _gather_evidence(timeline.evidence, rating_starts, inputs, dynamics, buffers.inference.spare)
        infer(dynamics, buffers.inference, timeline, FIRST_POINT)
        _count_types(type_counts, timeline.gamma, rating_starts, inputs)
        for _ in range(inputs.example_counts[visit]):
            train_at(dynamics, buffers.inference, timeline, int(rng.random() * count))
        if dynamics.learns_pi:
            revise_pi(dynamics, buffers.inference, timeline, table.pi_share[owner], table.pi_total)
        _keep_recent(recent_timeline(table, owner, timeline.beta), timeline)


@substep
def _gather_evidence(
    evidence: Array, rating_starts: Array, inputs: PassInputs, dynamics: Dynamics, spare: Array
) -> None:
    """Eq. 23 and 24: the `evidence` of each of an owner's points is the product of its ratings'."""
    ratings = inputs.ratings
    uniform = dynamics.ends[UNIFORM]
    for m in range(len(evidence)):
        assign(evidence[m], uniform)
        for n in range(rating_starts[m], rating_starts[m + 1]):
            vecmat(spare, inputs.partner_gamma[ratings.partner_point[n]], inputs.emission[ratings.level[n]])
            normalized_product(evidence[m], evidence[m], spare, uniform)
        temper(evidence[m], dynamics.phi.types, inputs.power)


@substep
def _count_types(type_counts: Array, gamma: Array, rating_starts: Array, inputs: PassInputs) -> None:
    """Add the product of the two gammas for each of an owner's ratings."""
    ratings = inputs.ratings
    for m in range(len(gamma)):
        for n in range(rating_starts[m], rating_starts[m + 1]):
            partner_gamma = inputs.partner_gamma[ratings.partner_point[n]]
            add_outer(type_counts[ratings.level[n]], 1, partner_gamma, gamma[m])


@substep
def _keep_recent(recent: Timeline, whole: Timeline) -> None:
    """Copy to the table what online updating needs to go on from the last points."""
    skipped = len(whole.time) - len(recent.time)
    for m in range(len(recent.time)):
        assign(recent.evidence[m], whole.evidence[skipped + m])
        assign(recent.alpha[m], whole.alpha[skipped + m])
