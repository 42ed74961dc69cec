"""The Gibbs sampler's sweeps over both sides and all that they share."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.special import ndtri

from tarsbench.core.interactions import Ratings
from tarsbench.models.compiled.probit import OUTER_CUT, even_cuts
from tarsbench.models.drift.ahead import DrawnAhead
from tarsbench.models.drift.conditionals import (
    GroupedRatings,
    change_effects,
    draw_effect_changes,
    draw_latent,
    sum_effects,
    sum_squares,
)
from tarsbench.models.drift.prior import PriorRegression
from tarsbench.models.drift.side import SideSampler
from tarsbench.models.drift.steps import Part

INITIAL_NOISE_PRECISION = 1.5  # a variance of 2/3: the model leaves most of the latent ratings' 1
LEVEL_PRIOR_COUNT = 0.5  # imaginary ratings of each level, so that an unused one keeps an interval
INTERCEPT = 0  # the context's constant row


class Sampler:
    """Runs chains, and pools the sweeps that they keep.

    Args:
        ratings: Sorted by user, then by time.
        user_prior: The regression that gives the prior of users' vectors.
        item_prior: The same for items.
        ordinal: Whether a rating tells only the interval of its latent rating.
        params: The `DriftGibbs.Params`.
        rng: The source of the draws.

    Attributes:
        users: The users' part of the sampler.
        items: The items' part.
        cuts: (levels + 1,): the cut points, which stay fixed.
        mean_effects: The context's weights. It is their mean over the kept sweeps once all chains have run.
        mean_noise: The same for the noise's variance.
        intercepts: (chains,): each chain's own mean intercept, which goes with its own biases.
    """

    # The state of a chain, which `_run_chain` sets.
    latent: Array  # (ratings,): z
    effects: Array  # the context's weights
    noise_precision: float

    def __init__(
        self,
        ratings: Ratings,
        user_prior: PriorRegression,
        item_prior: PriorRegression,
        ordinal: bool,
        params: Any,
        rng: np.random.Generator,
    ) -> None:
        self.params = params
        self.ordinal = ordinal
        # A sweep's random numbers, in two halves: one is drawn while the other is used.
        self.users_ahead = DrawnAhead(rng)
        self.later_ahead = DrawnAhead(rng)
        seconds = ratings.seconds
        # Each side has the residuals in its own order, so that it reads them in sequence.
        self.to_item_order = np.lexsort((seconds, ratings.item)).astype(np.uint32)
        self.to_user_order = np.empty_like(self.to_item_order)
        self.to_user_order[self.to_item_order] = np.arange(len(ratings))
        self.users = SideSampler(
            owner=ratings.user,
            partner=ratings.item,
            seconds=seconds,
            prior=user_prior,
            time_constants=params.user_drifts,
            noise_weight=params.user_noise_weight,
            blocks=params.chains * params.blocks,
            ahead=self.users_ahead,
        )
        self.items = SideSampler(
            owner=ratings.item[self.to_item_order],
            partner=ratings.user[self.to_item_order],
            seconds=seconds[self.to_item_order],
            prior=item_prior,
            time_constants=params.item_drifts,
            noise_weight=params.item_noise_weight,
            blocks=params.chains * params.blocks,
            ahead=self.later_ahead,
        )
        self.level = ratings.scale.level(ratings.value).astype(np.uint8)
        if ordinal:
            self.cuts, self.initial_latent = _normal_scores(self.level, ratings.scale.count)
        else:
            self.cuts = even_cuts(ratings.scale)
            self.initial_latent = ratings.stars.astype(np.float32)
        self.mean_effects: Any = 0.0
        self.mean_noise = 0.0
        self.intercepts = np.zeros(params.chains)

    def run(self, context: Array) -> None:
        """Run all the chains. `context` has the shape (effects, ratings)."""
        effect_count, rating_count = context.shape
        self.effect_normals = self.later_ahead.few_normals(effect_count)
        self.latent_randoms = self.later_ahead.exponentials_and_uniforms(rating_count if self.ordinal else 0)
        self.noise_gamma = self.later_ahead.gammas(np.array([1 + rating_count / 2]))
        for chain in range(self.params.chains):
            self._run_chain(chain, context)

    def _run_chain(self, chain: int, context: Array) -> None:
        params = self.params
        self.users.start_chain()
        self.items.start_chain()
        self.latent = self.initial_latent.copy()
        self.effects = np.zeros(len(context), np.float32)
        self.effects[INTERCEPT] = self.latent.mean()
        self.noise_precision = INITIAL_NOISE_PRECISION
        self.users.ratings.residual[:] = self.latent - self.effects[INTERCEPT]
        self.users.steps.beside(*self.users_ahead.jobs)
        self.users.steps.finish()

        kept_sweeps = params.blocks * params.block_sweeps
        pooled_sweeps = params.chains * kept_sweeps
        for sweep in range(-params.burn_in, kept_sweeps):
            block = chain * params.blocks + sweep // params.block_sweeps if sweep >= 0 else None
            self._sweep(context, block, is_last=sweep == kept_sweeps - 1)
            if sweep >= 0:
                self.mean_effects += self.effects.astype(np.float64) / pooled_sweeps
                self.mean_noise += 1 / self.noise_precision / pooled_sweeps
                self.intercepts[chain] += self.effects[INTERCEPT] / kept_sweeps

    def _sweep(self, context: Array, block: int | None, is_last: bool) -> None:
        """Draw everything once, and keep it if there is a `block`.

        What only one thread can do, the priors and the random numbers, goes beside steps that do not use it.
        """
        users = self.users
        items = self.items
        users.steps.beside(*self.later_ahead.jobs)
        users.weigh(items, self.noise_precision)
        draw_user_prior = users.draw(items, block)

        if not is_last:
            items.steps.beside(*self.users_ahead.jobs)
        items.steps.beside(draw_user_prior)
        items.take_residuals(users, self.to_item_order)
        items.weigh(users, self.noise_precision)
        draw_item_prior = items.draw(users, block)

        users.take_residuals(items, self.to_user_order)
        users.weigh(items, self.noise_precision)
        self._draw_effects(context)

        users.steps.beside(draw_item_prior)
        if self.ordinal:
            users.steps.add(self._draw_latent)
        self._draw_noise()

    def _draw_effects(self, context: Array) -> None:
        """Draw the context's weights. One step is left to finish."""
        steps = self.users.steps
        slopes = np.zeros((len(steps.batch_starts) - 1, len(context)))
        precisions = np.zeros((*slopes.shape, len(context)))

        def sum_up(part: Part) -> None:
            sum_effects(precisions[part.batches], slopes[part.batches], self._batches(part), context)

        steps.add(sum_up)
        steps.finish()
        changes = draw_effect_changes(self.effects, precisions.sum(0), slopes.sum(0), self.effect_normals)
        self.effects += changes
        steps.add(lambda part: change_effects(self._batches(part), changes, context))

    def _draw_latent(self, part: Part) -> None:
        cuts = self.cuts.astype(np.float32)
        draw_latent(self.latent, self._batches(part), self.level, cuts, self.latent_randoms)

    def _draw_noise(self) -> None:
        """Draw the noise's precision that all ratings share, from a gamma prior of shape 1 and mean 2."""
        steps = self.users.steps
        squares = np.zeros(len(steps.batch_starts) - 1)
        steps.add(lambda part: sum_squares(squares[part.batches], self._batches(part)))
        steps.finish()
        self.noise_precision *= 2 * self.noise_gamma[0] / (self.noise_precision + squares.sum())

    def _batches(self, part: Part) -> GroupedRatings:
        """The users' ratings in `part`, grouped by batch."""
        return self.users.ratings._replace(starts=self.users.steps.batch_starts).of(part.batches)


def _normal_scores(level: Array, level_count: int) -> tuple[Array, Array]:
    """Cut points under which the latent ratings are standard normal, and each at its interval's median."""
    counts = np.bincount(level, minlength=level_count) + LEVEL_PRIOR_COUNT
    share_below = np.cumsum(np.r_[0, counts]) / counts.sum()
    cuts = ndtri(share_below).clip(-OUTER_CUT, OUTER_CUT)
    medians = ndtri((share_below[1:] + share_below[:-1]) / 2).astype(np.float32)
    return cuts, medians[level]
