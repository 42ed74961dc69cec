"""The collaborative Kalman filter. In shapes, d is the number of factors."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from tarsbench.core.interactions import Queries, Ratings
from tarsbench.core.model import ModelParams
from tarsbench.core.state import record
from tarsbench.core.units import SECONDS_PER_DAY
from tarsbench.models.compiled.jit import helper, inline, kernel, substep
from tarsbench.models.compiled.linalg import (
    add_outer,
    add_scaled,
    assign,
    dot,
    fill,
    padded_zeros,
    set_scaled,
    trace_of_product,
    vecmat,
)
from tarsbench.models.compiled.online import CompiledModel
from tarsbench.models.compiled.probit import even_cuts, level_probabilities, moments_given_level
from tarsbench.models.compiled.schedule import NO_ROW, Schedule, is_prediction, row_of, same_user_and_time
from tarsbench.models.compiled.storage import grown


@record("Beliefs")
class BeliefTable(NamedTuple):
    """The Gaussian belief about each user's vector, or each item's."""

    moments: Array  # (owners, d + 1, d+): the rows of the covariance, then the mean
    time: Array  # (owners,): of the latest rating, in seconds
    seen: Array  # (owners,): whether there has been a rating


class Gaussian(NamedTuple):
    """One belief."""

    covariance: Array  # (d, d+)
    mean: Array  # (d+,)


class NaturalGaussian(NamedTuple):
    """One belief, in the form to which evidence is simply added."""

    precision: Array  # (d, d+)
    precision_times_mean: Array  # (d+,)


class CKFSettings(NamedTuple):
    """The parameters, as the kernel needs them."""

    sigma: float
    drift_per_second: float
    iterations: int
    cuts: Array  # (levels + 1,)


class CKFBuffers(NamedTuple):
    """The beliefs about one rating's user and item before it is learned, in both forms."""

    user: Gaussian
    item: Gaussian
    user_prior: NaturalGaussian
    item_prior: NaturalGaussian
    spare: Array  # (d+,)


class CKF(CompiledModel):
    """Collaborative Kalman filter (Gultekin and Paisley, 2014).

    User and item vectors drift as Brownian motion. A rating is an ordered probit of
    ``N(u @ w, sigma**2)``, and updates both vectors by a few variational steps.

    Attributes:
        users: The mean and covariance of each user's vector u, as a `BeliefTable`.
        items: The same for each item's vector w.
    """

    class Params(ModelParams):
        factors: PositiveInt = Field(10, description="Length of each latent vector")
        sigma: PositiveFloat = Field(1.76, description="Noise, and the width of a star")
        drift: NonNegativeFloat = Field(3e-5, description="Variance that a vector gains in a day")
        iterations: PositiveInt = Field(3, description="Variational steps for each rating")

    needs_time = True
    has_distribution = True

    def _start(self) -> None:
        self.users = _empty_table(self.params.factors)
        self.items = _empty_table(self.params.factors)

    def _reserve(self, ratings: Ratings) -> None:
        self.users = BeliefTable(*(grown(column, ratings.n_users) for column in self.users))
        self.items = BeliefTable(*(grown(column, ratings.n_items) for column in self.items))

    def _run_kernel(self, schedule: Schedule, rows: Ratings | Queries) -> None:
        params = self.params
        settings = CKFSettings(
            sigma=float(params.sigma),
            drift_per_second=params.drift / SECONDS_PER_DAY,
            iterations=params.iterations,
            cuts=params.sigma * even_cuts(self.scale),
        )
        _run_schedule(schedule, self.users, self.items, settings, _new_buffers(params.factors), self.rng)


def _empty_table(d: int) -> BeliefTable:
    return BeliefTable(moments=padded_zeros(0, d + 1, d), time=np.zeros(0), seen=np.zeros(0, bool))


def _new_buffers(d: int) -> CKFBuffers:
    return CKFBuffers(
        user=Gaussian(padded_zeros(d, d), padded_zeros(d)),
        item=Gaussian(padded_zeros(d, d), padded_zeros(d)),
        user_prior=NaturalGaussian(padded_zeros(d, d), padded_zeros(d)),
        item_prior=NaturalGaussian(padded_zeros(d, d), padded_zeros(d)),
        spare=padded_zeros(d),
    )


@kernel
def _run_schedule(
    schedule: Schedule,
    users: BeliefTable,
    items: BeliefTable,
    settings: CKFSettings,
    buffers: CKFBuffers,
    rng: np.random.Generator,
) -> None:
    predicted_row = NO_ROW
    for step in schedule.steps:
        row = row_of(step)
        user = schedule.user[row]
        item = schedule.item[row]
        seconds = schedule.seconds[row]
        if not same_user_and_time(schedule, row, predicted_row):
            _carry_forward(buffers.user, users, user, seconds, settings.drift_per_second)
        _carry_forward(buffers.item, items, item, seconds, settings.drift_per_second)
        if is_prediction(step):
            schedule.predicted[row] = _predict(schedule.probabilities[row], buffers, settings)
            predicted_row = row
        else:
            _begin_update(buffers.user_prior, buffers.user, users, user, seconds, rng)
            _begin_update(buffers.item_prior, buffers.item, items, item, seconds, rng)
            _update(_stored(users, user), _stored(items, item), schedule.level[row], buffers, settings)
            predicted_row = NO_ROW


@inline
def _stored(table: BeliefTable, owner: int) -> Gaussian:
    """A view of one belief in the table."""
    moments = table.moments[owner]
    d = len(moments) - 1
    return Gaussian(moments[:d], moments[d])


@inline
def _assign_belief(out: Gaussian, belief: Gaussian) -> None:
    for k in range(len(out.covariance)):
        assign(out.covariance[k], belief.covariance[k])
    assign(out.mean, belief.mean)


@helper
def _carry_forward(out: Gaussian, table: BeliefTable, owner: int, seconds: float, drift: float) -> None:
    """Set `out` to the belief at `seconds`. A time in the past counts as no gap."""
    d = len(out.covariance)
    if owner < len(table.seen) and table.seen[owner]:
        _assign_belief(out, _stored(table, owner))
        gap = max(seconds - table.time[owner], 0)
        for k in range(d):
            out.covariance[k, k] += drift * gap
    else:
        for k in range(d):
            fill(out.covariance[k], 0)
            out.covariance[k, k] = 1
            out.mean[k] = 1 / d


@substep
def _predict(probabilities: Array, buffers: CKFBuffers, settings: CKFSettings) -> float:
    """Fill `probabilities`, taking ``u @ w`` plus the noise as normal. Return the expected stars."""
    u = buffers.user
    w = buffers.item
    variance = settings.sigma**2 + trace_of_product(u.covariance, w.covariance)
    vecmat(buffers.spare, u.mean, w.covariance)
    variance += dot(buffers.spare, u.mean)
    vecmat(buffers.spare, w.mean, u.covariance)
    variance += dot(buffers.spare, w.mean)
    return level_probabilities(probabilities, dot(u.mean, w.mean), math.sqrt(variance), settings.cuts)


@helper
def _begin_update(
    prior: NaturalGaussian,
    belief: Gaussian,
    table: BeliefTable,
    owner: int,
    seconds: float,
    rng: np.random.Generator,
) -> None:
    """Store `belief`, with a random mean for a newcomer, and set `prior` to its natural form."""
    d = len(belief.covariance)
    if not table.seen[owner]:
        table.seen[owner] = True
        table.time[owner] = seconds
        for k in range(d):  # 1 / d on average, as predicted; equal factors would stay equal
            belief.mean[k] = rng.random() * 2 / d
    table.time[owner] = max(table.time[owner], seconds)
    _assign_belief(_stored(table, owner), belief)
    for k in range(d):
        assign(prior.precision[k], belief.covariance[k])
    _invert(prior.precision, prior.precision_times_mean)  # the latter is spare until the next line
    vecmat(prior.precision_times_mean, belief.mean, prior.precision)


@substep
def _update(u: Gaussian, w: Gaussian, level: int, buffers: CKFBuffers, settings: CKFSettings) -> None:
    """Learn a rating by variational steps: estimate the latent rating, then u, then w."""
    sigma = settings.sigma
    for _ in range(settings.iterations):
        mean = dot(u.mean, w.mean)
        deviations, _variance = moments_given_level(level, mean, sigma, settings.cuts)
        latent = mean + sigma * deviations
        _condition(u, buffers.user_prior, w, latent, sigma**2, buffers.spare)
        _condition(w, buffers.item_prior, u, latent, sigma**2, buffers.spare)


@inline
def _condition(
    out: Gaussian, prior: NaturalGaussian, other: Gaussian, latent: float, noise: float, spare: Array
) -> None:
    """Set `out` to one vector's posterior, given the latent rating and the belief about the other vector."""
    # covariance = inv(prior precision + E[other otherᵀ] / noise)
    for k in range(len(out.covariance)):
        assign(out.covariance[k], prior.precision[k])
        add_scaled(out.covariance[k], 1 / noise, other.covariance[k])
    add_outer(out.covariance, 1 / noise, other.mean, other.mean)
    _invert(out.covariance, spare)
    # mean = covariance @ (prior precision @ prior mean + latent * E[other] / noise)
    assign(spare, prior.precision_times_mean)
    add_scaled(spare, latent / noise, other.mean)
    vecmat(out.mean, spare, out.covariance)


@helper
def _invert(matrix: Array, spare: Array) -> None:
    """Invert a symmetric positive definite matrix in place, by sweeping each pivot."""
    pivot_row = spare
    for k in range(len(matrix)):
        scale = np.float32(1) / matrix[k, k]
        assign(pivot_row, matrix[k])
        add_outer(matrix, -scale, pivot_row, pivot_row)
        for j in range(len(matrix)):
            matrix[j, k] = scale * pivot_row[j]
        set_scaled(matrix[k], scale, pivot_row)
        matrix[k, k] = -scale
    for k in range(len(matrix)):  # the sweeps leave minus the inverse
        set_scaled(matrix[k], -1, matrix[k])
