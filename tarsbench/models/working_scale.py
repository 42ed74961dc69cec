"""The scale on which a model works, chosen from the ratings that it has seen.

The models' defaults suit ratings that fill their scale as MovieLens's fill five stars. But a given scale
may be far wider than its ratings, and play counts crowd into one end of theirs.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Predictions, Ratings
from tarsbench.core.model import Model
from tarsbench.core.scale import BINS, Scale

TOP_STAR = 2  # a scale runs from -2 to 2 stars; see `Scale.to_stars`

# Ratings are crowded if they deviate by less than this many stars of their range (film ratings: 0.75 to 1.3),
LEAST_DEVIATION = 0.5
# or if their mean is more than this many deviations from its middle (shop reviews: about 1).
MOST_OFFSET = 1.75
# Two scales that overlap this much serve alike; 1 to 10 is close to 0 to 10.
CLOSE_OVERLAP = 0.9
# A stream on a scale of so few levels may well begin with one or two of them alone,
FEW_LEVELS = 5
# for about this many ratings.
OPENING_RUN = 32
# A rating beyond this many stars counts as this many, or one huge count would swamp the rest.
FARTHEST_STAR = 3
# This share of a prediction's excess over a working grid is kept, so that items keep their order.
EXCESS_KEPT = 0.001
# This probability is spread over all given levels, as a working scale may not reach some of them.
UNFORESEEN_PROBABILITY = 0.002
# A bin of a continuous scale is divided among the given levels by this many even samples.
SAMPLES_PER_BIN = 101


class ScaledModel(Model):
    """A model that learns on `scale`, the working scale, and answers on the scale of its ratings.

    A subclass passes its ratings through `_adapt_to` in `fit`, learns from their `stars`, and passes its
    answers through `_on_given_scale` in `predict`.
    """

    learns_cuts: ClassVar[bool] = False  # such a model needs no help with ratings that crowd into few levels
    scale: Scale
    replaced_scale: Scale | None = None  # the given scale, unless it is the working scale

    @property
    def given_scale(self) -> Scale:
        """The scale that the ratings came with."""
        return self.replaced_scale or self.scale

    def _adapt_to(self, ratings: Ratings) -> Ratings:
        """Choose the working scale, and return `ratings` on it."""
        self._set_scale(self._choose_scale(ratings.value, ratings.scale), ratings.scale)
        return self._on_working_scale(ratings)

    def _choose_scale(self, values: Array, given: Scale, current: Scale | None = None) -> Scale:
        """The scale that `values` fill, unless the given or the current one is close to it."""
        if not len(values) or given.count == 1:
            return given
        filled = Scale.of(values)
        if filled.count == 1 and len(values) > OPENING_RUN:  # no later rating could be learned on one level
            return given
        if _are_crowded(values, filled) and (filled.continuous or not self.learns_cuts):
            filled = _around_mean(values)
        certainty = 1.0
        if given.count <= FEW_LEVELS:
            certainty = len(values) / (len(values) + OPENING_RUN)
        if _overlap(given, filled) >= CLOSE_OVERLAP * certainty:
            return given
        if current and _serve_alike(current, filled):
            return current
        return filled

    def _set_scale(self, working: Scale, given: Scale) -> None:
        self.scale = working
        self.replaced_scale = None if working == given else given

    def _on_working_scale(self, ratings: Ratings) -> Ratings:
        if not self.replaced_scale:
            return ratings
        low, high = self.scale.from_stars([-FARTHEST_STAR, FARTHEST_STAR])
        return replace(ratings, value=ratings.value.clip(low, high), scale=self.scale)

    def _on_given_scale(self, stars: Array, probabilities: Array | None = None) -> Predictions:
        """The answer for means in working stars, and for probabilities of the working levels."""
        if self.replaced_scale and not self.scale.continuous:  # as it would be clipped had it been given
            inside = stars.clip(-TOP_STAR, TOP_STAR)
            stars = inside + EXCESS_KEPT * (stars - inside)
        if self.replaced_scale and probabilities is not None:
            probabilities = probabilities @ _level_shares(self.scale, self.replaced_scale)
        return Predictions(self.scale.from_stars(stars), probabilities)


def _are_crowded(values: Array, scale: Scale) -> bool:
    """Whether `values` keep to a narrow part of `scale`, or to one end of it."""
    star = (scale.high - scale.low) / (2 * TOP_STAR)
    offset = abs(values.mean() - scale.middle)
    deviation = values.std()
    return scale.count > 1 and (deviation < LEAST_DEVIATION * star or offset > MOST_OFFSET * deviation)


def _around_mean(values: Array) -> Scale:
    """The continuous scale whose middle is the mean, and whose star is the standard deviation."""
    mean = float(values.mean())
    reach = TOP_STAR * float(values.std())
    return Scale(mean - reach, mean + reach, BINS, continuous=True)


def _serve_alike(scale: Scale, other: Scale) -> bool:
    """Whether two scales are continuous, and so close that a change would gain nothing."""
    return scale.continuous and other.continuous and _overlap(scale, other) >= CLOSE_OVERLAP


def _overlap(scale: Scale, other: Scale) -> float:
    """The share of their joint range that both cover. On a grid, that is a share of `scale`'s levels."""
    end_levels = 0 if scale.continuous else _step(scale)
    common = min(scale.high, other.high) - max(scale.low, other.low)
    joint = max(scale.high, other.high) - min(scale.low, other.low)
    return (common + end_levels) / (joint + end_levels)


def _level_shares(working: Scale, given: Scale) -> Array:
    """How each working level (a row) divides its probability among the given levels (the columns)."""
    within_bin = np.zeros(1)
    if working.continuous:
        within_bin = np.linspace(-0.5, 0.5, SAMPLES_PER_BIN) * _step(working)
    nearest = given.level(working.levels[:, None] + within_bin)
    shares = np.eye(given.count, dtype=np.float32)[nearest].mean(1)
    return (1 - UNFORESEEN_PROBABILITY) * shares + UNFORESEEN_PROBABILITY / given.count


def _step(scale: Scale) -> float:
    """The distance between neighbouring levels."""
    return (scale.high - scale.low) / (scale.count - 1)
