"""The sampler of one drift, by forward filtering and backward sampling.

A drift is its size times a unit path: an Ornstein-Uhlenbeck process of variance 1. A point is a tick at
which an owner has ratings.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import kernel, substep
from tarsbench.models.drift.ahead import DrawnAhead
from tarsbench.models.drift.conditionals import (
    FRESH_NOISE,
    ONE,
    OVERRELAXATION,
    GroupedRatings,
    relaxed_step,
    rows_of,
)
from tarsbench.models.drift.posterior import TICKS_PER_TIME_CONSTANT, DriftPosterior, to_ticks
from tarsbench.models.drift.steps import Part, Steps, bounds_of

INITIAL_DRIFT_SIZE = 0.05  # small, so that the biases explain what they can first
LONGEST_GAP = 15  # in time constants. A longer one decays to exactly 0, as subnormal numbers are slow
SIZE_PRIOR_PRECISION = 1


class Points(NamedTuple):
    """The points of one drift."""

    starts: Array  # (owners + 1,): the first point of each owner that a kernel is to work on, as uint32
    ends_point: Array  # (ratings,): 1 for the last rating of a point, and else 0
    decay: Array  # (points,): a, from the point before. It is 0 where an owner's path begins
    value: Array  # (points,): the last draw of the drift
    unit_path: Array  # (points,): the next draw, over its size
    value_sum: Array  # (points,): over the kept sweeps
    square_sum: Array  # (points,)


class PathBuffers(NamedTuple):
    """The working arrays of `draw_paths`. Each has one float32 for each point of the longest path."""

    weight: Array  # the sum of the point's ratings' weights
    weighted_sum: Array  # the weighted sum of what all other terms leave of them
    filtered_mean: Array  # of the unit path, given the ratings up to the point
    filtered_variance: Array


class DriftSampler:
    """Samples one drift of all owners.

    Args:
        owner: (ratings,), sorted.
        seconds: (ratings,), sorted within each owner.
        time_constant: τ, in seconds.
        ahead: The source of its random numbers.
    """

    size: float  # the drift's standard deviation, up to its sign

    def __init__(self, owner: Array, seconds: Array, time_constant: float, ahead: DrawnAhead) -> None:
        self.time_constant = float(time_constant)
        tick = to_ticks(seconds, time_constant)
        ends_point = np.r_[(owner[1:] != owner[:-1]) | (tick[1:] != tick[:-1]), True]
        self.tick = tick[ends_point]
        path_lengths = np.bincount(owner[ends_point])
        self.longest_path = path_lengths.max()
        starts = np.r_[0, np.cumsum(path_lengths)]

        gaps = np.diff(self.tick, prepend=0) / TICKS_PER_TIME_CONSTANT
        gaps[starts[:-1]] = np.inf
        decay = np.where(gaps < LONGEST_GAP, np.exp(-gaps), 0).astype(float32)
        draws_and_sums = [np.zeros(len(decay), float32) for _ in range(4)]
        self.points = Points(starts.astype(np.uint32), ends_point.view(np.uint8), decay, *draws_and_sums)
        self.path_normals = ahead.normals(len(decay))
        self.size_normal = ahead.few_normals(1)
        self.size_evidence = np.zeros((len(path_lengths), 2))
        self.size_square_sum = 0.0

    def start_chain(self) -> None:
        self.points.value[:] = 0
        self.size = INITIAL_DRIFT_SIZE

    def draw(self, ratings: GroupedRatings, steps: Steps, is_kept: bool) -> None:
        """Draw all owners' paths, and then their common size. One step is left for `steps` to finish."""
        steps.add(partial(self._draw_paths, ratings))
        steps.finish()
        precision, precision_times_mean = self.size_evidence.sum(0)
        precision += SIZE_PRIOR_PRECISION
        self.size += relaxed_step(precision_times_mean / precision - self.size, precision, *self.size_normal)
        steps.add(partial(self._move, ratings, is_kept))
        if is_kept:
            self.size_square_sum += self.size**2

    def _draw_paths(self, ratings: GroupedRatings, part: Part) -> None:
        buffers = PathBuffers(*np.empty((len(PathBuffers._fields), self.longest_path), float32))
        evidence = self.size_evidence[part.owners]
        draw_paths(
            evidence, self._points(part), ratings.of(part.owners), self.size, self.path_normals, buffers
        )

    def _move(self, ratings: GroupedRatings, is_kept: bool, part: Part) -> None:
        move_to_paths(self._points(part), ratings.of(part.owners), self.size, is_kept)

    def _points(self, part: Part) -> Points:
        return Points(bounds_of(self.points.starts, part.owners), *self.points[1:])

    def posterior(self, kept_sweeps: int) -> DriftPosterior:
        """The posterior, which uses up the sums."""
        points = self.points
        mean = np.divide(points.value_sum, float32(kept_sweeps), out=points.value_sum)
        variance = np.maximum(points.square_sum / float32(kept_sweeps) - mean**2, 0, out=points.square_sum)
        prior_variance = np.array([self.size_square_sum / kept_sweeps])
        starts = points.starts.astype(np.int64)
        return DriftPosterior(self.time_constant, starts, self.tick, mean, variance, prior_variance)


@kernel
def draw_paths(
    evidence: Array,
    points: Points,
    ratings: GroupedRatings,
    size: float,
    normals: Array,
    buffers: PathBuffers,
) -> None:
    """Draw each owner's `points.unit_path`.

    Args:
        evidence: (owners, 2): it gets each path's share of the size's precision, and of that times its mean.
        points: Those of the owners.
        ratings: Grouped by owner.
        size: The last draw of the size.
        normals: (points,): standard normal numbers, from the last point to the first.
        buffers: Working memory.
    """
    for owner in range(len(evidence)):
        path = slice(points.starts[owner], points.starts[owner + 1])
        decay = points.decay[path]
        value = points.value[path]
        own_normals = normals[len(normals) - path.stop : len(normals) - path.start]
        _sum_points(buffers, points.ends_point, ratings, owner)
        _filter_forwards(buffers, value, float32(size), decay)
        shares = _sample_backwards(points.unit_path[path], buffers, value, float32(size), decay, own_normals)
        evidence[owner, 0], evidence[owner, 1] = shares


@substep
def _sum_points(buffers: PathBuffers, ends_point: Array, ratings: GroupedRatings, owner: int) -> None:
    """Sum the weights and the weighted residuals of each point, with no branch for the processor to guess."""
    t = np.uint64(0)
    weight = float32(0)
    weighted_sum = float32(0)
    goes_on = float32(0)
    for n in rows_of(ratings, owner):
        weight = goes_on * weight + ratings.weight[n]
        weighted_sum = goes_on * weighted_sum + ratings.weight[n] * ratings.residual[n]
        buffers.weight[t] = weight
        buffers.weighted_sum[t] = weighted_sum
        t += ends_point[n]
        goes_on = ONE - float32(ends_point[n])


@substep
def _filter_forwards(buffers: PathBuffers, value: Array, size: float32, decay: Array) -> None:
    """Run a Kalman filter along one unit path. It first gives the last draw back to the weighted sums."""
    mean = float32(0)
    variance = float32(1)
    for t in range(len(value)):
        weight = buffers.weight[t]
        weighted_sum = buffers.weighted_sum[t] + weight * value[t]
        buffers.weighted_sum[t] = weighted_sum
        # Carry the belief forward to this point,
        a = decay[t]
        mean = a * mean
        variance = a * a * variance + (ONE - a * a)
        # and condition it on the point's ratings.
        prior_share = ONE / (ONE + variance * (weight * size * size))
        mean = (mean + variance * size * weighted_sum) * prior_share
        variance = variance * prior_share
        buffers.filtered_mean[t] = mean
        buffers.filtered_variance[t] = variance


@substep
def _sample_backwards(
    unit_path: Array, buffers: PathBuffers, value: Array, size: float32, decay: Array, normals: Array
) -> tuple[float, float]:
    """Draw one `unit_path`. Return its share of the size's precision, and of that times the size's mean.

    Over-relaxation treats the posterior mean and the noise around it differently, so they are carried apart.
    """
    smoothed_mean = float32(0)
    noise = float32(0)
    a = float32(0)  # the decay to the next point
    precision = 0.0
    precision_times_mean = 0.0
    for from_end in range(len(value)):
        t = np.uint64(len(value) - 1 - from_end)
        variance = buffers.filtered_variance[t]
        gain = variance * a / (a * a * variance + (ONE - a * a))
        deviation = math.sqrt(max(variance * (ONE - gain * a), float32(0)))
        smoothed_mean = buffers.filtered_mean[t] * (ONE - gain * a) + gain * smoothed_mean
        noise = deviation * normals[from_end] + gain * noise
        old = value[t] / size
        new = smoothed_mean + float32(OVERRELAXATION) * (old - smoothed_mean) + float32(FRESH_NOISE) * noise
        unit_path[t] = new
        a = decay[t]
        precision += buffers.weight[t] * new * new
        precision_times_mean += buffers.weighted_sum[t] * new
    return precision, precision_times_mean


@kernel
def move_to_paths(points: Points, ratings: GroupedRatings, size: float, is_kept: bool) -> None:
    """Make the drift `size` times its unit path, and add it to the sums if it `is_kept`."""
    for owner in range(len(points.starts) - 1):
        t = np.uint64(points.starts[owner])
        for n in rows_of(ratings, owner):
            ratings.residual[n] -= float32(size) * points.unit_path[t] - points.value[t]
            t += points.ends_point[n]
        for t in rows_of(points, owner):
            value = float32(size) * points.unit_path[t]
            points.value[t] = value
            if is_kept:
                points.value_sum[t] += value
                points.square_sum[t] += value * value
