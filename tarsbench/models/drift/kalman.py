"""The filter's kernel, in the symbols of docs/drift.md.

The latent rating is ``z = mean + xᵀ y + noise``, and the context corrects it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline, kernel, substep
from tarsbench.models.compiled.lanes import LANES, broadcast, get_lanes, set_lanes, sum_lanes
from tarsbench.models.compiled.linalg import dot, get_row, set_row, unrolled
from tarsbench.models.compiled.probit import level_probabilities, moments_given_level
from tarsbench.models.compiled.schedule import NO_ROW, Schedule, is_prediction, row_of, same_user_and_time
from tarsbench.models.drift.beliefs import (
    COUNT,
    FACTORS,
    MEAN_ROW,
    Belief,
    BeliefTable,
    Newcomers,
    carry_forward,
    noise_factor,
    prefetch_belief,
    store_moments,
    store_stats,
)
from tarsbench.models.drift.context import CONTEXT_SIZE, fill_context

OVERALL_MEAN, OVERALL_COUNT = range(2)  # the entries of `SharedTerms.overall`
# Steps shrink as 1 / (ratings so far). These imaginary ratings keep the first steps small.
MEAN_PRIOR_RATINGS = 20
CUT_PRIOR_RATINGS = 50  # for each unit of `cut_rate`
LEAST_CUT_GAP = 0.01  # in stars; it keeps the cut points in order
_IDENTITY = np.eye(CONTEXT_SIZE, dtype=np.float32)


class SharedTerms(NamedTuple):
    """What is learned about all ratings together."""

    weight_covariance: Array  # (CONTEXT_SIZE, CONTEXT_SIZE): of the context's weights
    weight_mean: Array  # (CONTEXT_SIZE,)
    cuts: Array  # (levels + 1,)
    overall: Array  # (2,): the mean of z, and the number of ratings


class FilterSettings(NamedTuple):
    """The parameters of `DriftFilter` that the kernel reads."""

    noise: float
    user_noise_weight: float
    item_noise_weight: float
    cut_rate: float
    partner_memory: float
    mean_rate: float
    context_walk: float
    random_start: float
    ordinal: bool


class FilterBuffers(NamedTuple):
    """The working arrays for one rating."""

    user: Belief
    item: Belief
    context: Array  # (CONTEXT_SIZE,)
    weights_with_z: Array  # (CONTEXT_SIZE,): the covariance of the weights with z
    probabilities: Array  # (levels,)


class Forecast(NamedTuple):
    """What the filter expects of one rating."""

    product: float  # xᵀ y
    mean: float  # of z, with the overall mean and the context
    deviation: float  # of z: the root of v
    noise: float  # the part of v that is noise
    user_noise_factor: float
    item_noise_factor: float
    expected_stars: float  # under the ordinal likelihood


@kernel
def run_schedule(
    schedule: Schedule,
    users: BeliefTable,
    items: BeliefTable,
    new_users: Newcomers,
    new_items: Newcomers,
    shared: SharedTerms,
    settings: FilterSettings,
    buffers: FilterBuffers,
    rng: np.random.Generator,
) -> None:
    """Predict and learn the schedule's rows."""
    forecast = Forecast(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    forecast_row = NO_ROW
    for step in schedule.steps:
        row = row_of(step)
        if forecast_row != row:  # a row that was just predicted is learned from the same forecast
            seconds = schedule.seconds[row]
            if not same_user_and_time(schedule, row, forecast_row):
                carry_forward(buffers.user, users, schedule.user[row], seconds, new_users, row)
            carry_forward(buffers.item, items, schedule.item[row], seconds, new_items, row)
            prefetch_belief(items, schedule.item[min(row + 1, len(schedule.item) - 1)])
            forecast = _forecast(buffers, seconds, shared, settings)
        if is_prediction(step):
            schedule.predicted[row] = forecast.expected_stars if settings.ordinal else forecast.mean
            for level in range(len(buffers.probabilities)):
                schedule.probabilities[row, level] = buffers.probabilities[level]
            forecast_row = row
        else:
            _learn(schedule, row, forecast, users, items, shared, settings, buffers, rng)
            forecast_row = NO_ROW


@substep
def _forecast(
    buffers: FilterBuffers, seconds: float, shared: SharedTerms, settings: FilterSettings
) -> Forecast:
    """Work out z's distribution from the two beliefs. It fills the rest of `buffers` on the way."""
    user = buffers.user
    item = buffers.item
    product = np.float64(dot(user.mean, item.mean))
    fill_context(buffers.context, user, item, product, seconds)
    user_noise_factor = noise_factor(user.stats, settings.user_noise_weight)
    item_noise_factor = noise_factor(item.stats, settings.item_noise_weight)
    noise = settings.noise * user_noise_factor * item_noise_factor
    deviation = math.sqrt(noise + max(_product_variance(len(user.covariance), user, item), 0))
    mean = shared.overall[OVERALL_MEAN] + product + dot(shared.weight_mean, buffers.context)
    expected_stars = level_probabilities(buffers.probabilities, mean, deviation, shared.cuts)
    return Forecast(product, mean, deviation, noise, user_noise_factor, item_noise_factor, expected_stars)


@unrolled
def _product_variance(width: int, user: Belief, item: Belief) -> float:
    """yᵀ P y + xᵀ Q x + trace(P Q). It fills in P y and Q x. In one loop, their sums advance side by side."""
    variance = broadcast(0)
    for j in range(0, width, LANES):
        p_y = q_x = broadcast(0)
        for k in range(width):
            p = get_row(user.covariance, width, k, j)
            q = get_row(item.covariance, width, k, j)
            p_y += item.mean[k] * p
            q_x += user.mean[k] * q
            variance += p * q
        set_lanes(user.covariance_with_z, j, p_y)
        set_lanes(item.covariance_with_z, j, q_x)
        variance += get_lanes(item.mean, j) * p_y + get_lanes(user.mean, j) * q_x
    return sum_lanes(variance)


@substep
def _learn(
    schedule: Schedule,
    row: int,
    forecast: Forecast,
    users: BeliefTable,
    items: BeliefTable,
    shared: SharedTerms,
    settings: FilterSettings,
    buffers: FilterBuffers,
    rng: np.random.Generator,
) -> None:
    """Learn one rating. The vectors ignore the context, whose weights learn from what they leave."""
    user = schedule.user[row]
    item = schedule.item[row]
    level = schedule.level[row]
    stars = schedule.stars[row]
    seconds = schedule.seconds[row]
    overall = shared.overall
    ordinal = settings.ordinal

    with_z = _weights_with_z(shared.weight_covariance, buffers.context)
    set_lanes(buffers.weights_with_z, 0, with_z)
    context_variance = sum_lanes(with_z * get_lanes(buffers.context, 0))
    wider = math.sqrt(forecast.deviation**2 + max(context_variance, 0))  # z's deviation for the second filter
    context_shift, context_shrink = _observe(level, stars, forecast.mean, wider, shared.cuts, ordinal)

    deviation = forecast.deviation
    mean = overall[OVERALL_MEAN] + forecast.product
    shift, shrink = _observe(level, stars, mean, deviation, shared.cuts, ordinal)
    error = shift * deviation**2  # e

    width = len(buffers.user.covariance)
    memory = settings.partner_memory
    store_moments(width, users.moments[user], buffers.user, shift, shrink, buffers.item.mean, memory)
    store_moments(width, items.moments[item], buffers.item, shift, shrink, buffers.user.mean, memory)
    if buffers.item.stats[COUNT] == 0:  # factors that are all 0 would never move
        for k in range(FACTORS, width):
            items.moments[item, MEAN_ROW, k] += settings.random_start * rng.standard_normal()

    latent = forecast.product + error
    square = 1 + forecast.noise * (shift * shift - shrink)  # E[noise² | the rating], over its variance
    store_stats(users.stats[user], buffers.user.stats, seconds, latent, square * forecast.user_noise_factor)
    store_stats(items.stats[item], buffers.item.stats, seconds, latent, square * forecast.item_noise_factor)

    overall[OVERALL_COUNT] += 1
    overall[OVERALL_MEAN] += settings.mean_rate * error / (overall[OVERALL_COUNT] + MEAN_PRIOR_RATINGS)
    _learn_context(shared, buffers.weights_with_z, context_shift, context_shrink, settings.context_walk)
    if ordinal:
        cut_step = settings.cut_rate / (overall[OVERALL_COUNT] + CUT_PRIOR_RATINGS * settings.cut_rate)
        _move_cuts(shared.cuts, buffers.probabilities, level, cut_step)


@inline
def _observe(
    level: int, stars: float, mean: float, deviation: float, cuts: Array, ordinal: bool
) -> tuple[float, float]:
    """The shift e / v and the shrink k of a Kalman update, for a z with this `mean` and `deviation`."""
    if ordinal:
        surprise, posterior_variance = moments_given_level(level, mean, deviation, cuts)
    else:
        surprise, posterior_variance = (stars - mean) / deviation, 0.0
    return surprise / deviation, (1 - posterior_variance) / deviation**2


@substep
def _weights_with_z(covariance: Array, context: Array) -> Any:
    """The covariance of the context's weights with z, as lanes. Two sums advance side by side."""
    even = odd = broadcast(0)
    for k in range(0, CONTEXT_SIZE, 2):
        even += context[k] * get_row(covariance, CONTEXT_SIZE, k, 0)
        odd += context[k + 1] * get_row(covariance, CONTEXT_SIZE, k + 1, 0)
    return even + odd


@substep
def _learn_context(shared: SharedTerms, with_z: Array, shift: float, shrink: float, walk: float) -> None:
    """Take a step of the second Kalman filter, whose state is the context's weights."""
    shrunk = shrink * get_lanes(with_z, 0)
    for k in range(CONTEXT_SIZE):
        walked = get_row(shared.weight_covariance, CONTEXT_SIZE, k, 0) + walk * get_lanes(_IDENTITY[k], 0)
        set_row(shared.weight_covariance, CONTEXT_SIZE, k, 0, walked - with_z[k] * shrunk)
    set_lanes(shared.weight_mean, 0, get_lanes(shared.weight_mean, 0) + shift * get_lanes(with_z, 0))


@inline
def _move_cuts(cuts: Array, probabilities: Array, level: int, step: float) -> None:
    """Move each inner cut point, so that ratings fall below it as often as predicted."""
    predicted_below = 0.0
    for k in range(1, len(cuts) - 1):
        predicted_below += probabilities[k - 1]
        fell_below = np.float64(level < k)
        cuts[k] = max(cuts[k] + step * (fell_below - predicted_below), cuts[k - 1] + LEAST_CUT_GAP)
