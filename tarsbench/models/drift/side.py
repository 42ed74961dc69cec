"""One side of the Gibbs sampler, all users or all items: its current draws, and the sums of the kept ones."""

from functools import partial

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.linalg import pad, padded_zeros
from tarsbench.models.drift.ahead import DrawnAhead, Job
from tarsbench.models.drift.conditionals import (
    GroupedRatings,
    draw_vectors,
    new_vector_buffers,
    reorder,
    sum_squares,
    weigh,
)
from tarsbench.models.drift.paths import DriftSampler
from tarsbench.models.drift.posterior import BIAS, SidePosterior
from tarsbench.models.drift.prior import PriorRandoms, PriorRegression
from tarsbench.models.drift.steps import Part, Steps


class SideSampler:
    """Samples the vectors, their prior, the drifts and the noise factors of all users, or all items.

    Args:
        owner: (ratings,), sorted.
        partner: (ratings,): the other side of each rating.
        seconds: (ratings,), sorted within each owner.
        prior: The regression that gives the vectors' prior.
        time_constants: That of each drift, in seconds.
        noise_weight: The imaginary ratings that hold a noise factor to 1.
        blocks: The number of blocks that all chains together keep.
        ahead: The source of its random numbers.
    """

    # The state of a chain, which `start_chain` sets.
    vectors: Array  # (owners, d+)
    design: Array  # the same with 1 in place of the bias: what the other side regresses on
    precision_factors: Array  # (owners,): of the noise's precision

    def __init__(
        self,
        owner: Array,
        partner: Array,
        seconds: Array,
        prior: PriorRegression,
        time_constants: tuple[float, ...],
        noise_weight: float,
        blocks: int,
        ahead: DrawnAhead,
    ) -> None:
        counts = np.bincount(owner)
        starts = np.r_[0, np.cumsum(counts)].astype(np.uint32)
        self.ratings = GroupedRatings(
            starts, residual=np.empty(len(owner), np.float32), weight=np.empty(len(owner), np.float32)
        )
        self.partner = partner.astype(np.uint32)
        self.first_time = seconds[starts[:-1]]
        self.prior = prior
        self.noise_weight = float(noise_weight)
        self.owner_count, feature_count = prior.features.shape
        self.steps = Steps(starts)
        self.squares = np.zeros(self.owner_count)  # each owner's weighted sum of squared residuals

        self.vector_normals = ahead.normals(self.owner_count, prior.d)
        self.prior_randoms = prior.randoms_from(ahead)
        self.drifts = [DriftSampler(owner, seconds, time_constant, ahead) for time_constant in time_constants]
        self.noise_gammas = ahead.gammas((self.noise_weight + counts) / 2)

        self.vector_sums = np.zeros((self.owner_count, blocks, prior.d), np.float32)
        self.coefficient_sums = np.zeros((blocks, feature_count, prior.d), np.float32)
        self.square_sum = np.zeros((self.owner_count, prior.d), np.float32)
        self.noise_factor_sum = np.zeros(self.owner_count)

    def start_chain(self) -> None:
        """Begin a chain. The sums of earlier ones stay."""
        self.vectors = padded_zeros(self.owner_count, self.prior.d)
        self.design = padded_zeros(self.owner_count, self.prior.d)
        self.design[:, BIAS] = 1
        self.precision_factors = np.ones(self.owner_count, np.float32)
        self.prior.start_chain()
        for drift in self.drifts:
            drift.start_chain()

    def take_residuals(self, other: "SideSampler", order: Array) -> None:
        """Add the step that copies the other side's residuals, in this `order`."""

        def copy(part: Part) -> None:
            rows = slice(self.ratings.starts[part.owners.start], self.ratings.starts[part.owners.stop])
            reorder(self.ratings.residual[rows], other.ratings.residual, order[rows])

        self.steps.add(copy)

    def weigh(self, other: "SideSampler", noise_precision: float) -> None:
        """Add the step that works out the ratings' weights, given the precision that they all share."""
        other_factors = np.float32(noise_precision) * other.precision_factors

        def set_weights(part: Part) -> None:
            own_factors = self.precision_factors[part.owners]
            weigh(self.ratings.of(part.owners), own_factors, self.partner, other_factors)

        self.steps.add(set_weights)

    def draw(self, other: "SideSampler", block: int | None) -> Job:
        """Draw the vectors, the drifts and the noise factors, and keep them if there is a `block`.

        The weights are then out of date. It returns the job of drawing the prior, for later in the sweep.
        """
        self.steps.add(partial(self._draw_vectors, other.design, pad(self.prior.precision)))
        for drift in self.drifts:
            drift.draw(self.ratings, self.steps, is_kept=block is not None)
        self.steps.add(lambda part: sum_squares(self.squares[part.owners], self.ratings.of(part.owners)))
        self.steps.finish()
        # Each factor has a gamma prior with mean 1.
        rates = (self.noise_weight + self.squares / self.precision_factors) / 2
        self.precision_factors = (self.noise_gammas / rates).astype(np.float32)
        randoms = PriorRandoms(*map(np.copy, self.prior_randoms))  # the next sweep's may come first
        return partial(self._draw_prior, randoms, block)

    def _draw_vectors(self, design: Array, prior_precision: Array, part: Part) -> None:
        owners = part.owners
        draw_vectors(
            self.vectors[owners],
            self.ratings.of(owners),
            self.partner,
            design,
            self.prior.mean[owners],
            prior_precision,
            self.vector_normals[owners],
            new_vector_buffers(self.prior.d),
        )
        self.design[owners, BIAS + 1 :] = self.vectors[owners, BIAS + 1 :]

    def _draw_prior(self, randoms: PriorRandoms, block: int | None) -> None:
        vectors = self.vectors[:, : self.prior.d]
        self.prior.draw(vectors, randoms)
        if block is not None:
            self.vector_sums[:, block] += vectors
            self.coefficient_sums[block] += self.prior.coefficients
            self.square_sum += vectors**2
            self.noise_factor_sum += 1 / self.precision_factors

    def posterior(self, block_sweeps: int, vocabulary: dict[str, int]) -> SidePosterior:
        """The posterior, once `block_sweeps` sweeps have been kept in every block. It uses up the sums."""
        blocks = len(self.coefficient_sums)
        kept_sweeps = block_sweeps * blocks
        vectors = np.divide(self.vector_sums, block_sweeps, out=self.vector_sums)
        # A newcomer has only the first features: the constant, and its tags.
        tag_sums = self.coefficient_sums[:, : 1 + len(vocabulary)]
        squares_of_means = np.einsum("obk,obk->ok", vectors, vectors) / blocks
        variance = (self.square_sum / kept_sweeps - squares_of_means).clip(0)
        newcomer_variance = np.linalg.inv(self.prior.precision).diagonal()
        return SidePosterior(
            vectors=vectors,
            tag_vectors=np.divide(tag_sums.transpose(1, 0, 2), block_sweeps, order="C"),
            variance=np.vstack([variance, newcomer_variance], dtype=np.float32),
            noise_factor=np.r_[self.noise_factor_sum / kept_sweeps, 1],
            first_time=self.first_time,
            vocabulary=vocabulary,
            drifts=[drift.posterior(kept_sweeps) for drift in self.drifts],
        )
