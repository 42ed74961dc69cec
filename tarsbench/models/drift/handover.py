"""What the sampler hands to a filter: Gaussian priors and posteriors, and the variances that it has learned.

Each chain turns the factors its own way, so all vectors here come from the last chain. In shapes, d is the
length of a vector: a bias, then the factors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities, Ratings
from tarsbench.core.scale import Scale
from tarsbench.core.state import record
from tarsbench.models.attributes import tags
from tarsbench.models.compiled.jit import kernel
from tarsbench.models.compiled.linalg import add_scaled, pad, padded_zeros
from tarsbench.models.drift.features import tag_features
from tarsbench.models.drift.gibbs import DriftGibbs
from tarsbench.models.drift.posterior import BIAS, DriftPosterior, SidePosterior
from tarsbench.models.drift.side import SideSampler

LATEST_SHARE = 0.25  # a newcomer is expected to resemble this share of the owners: those who came last
INVERTED_AT_ONCE = 10_000  # matrices, which bounds their memory


class OwnPrior(NamedTuple):
    """A prior in which each known owner has a mean of its own."""

    means: Array  # (owners, d)
    covariance: Array  # (d, d)

    def means_of(self, entities: Entities, chosen: Array) -> Array:
        return self.means[np.flatnonzero(chosen)]


@record("TagPrior")
class TagPrior(NamedTuple):
    """The prior of a newcomer, of whom only the tags are known."""

    vocabulary: dict[str, int]  # each tag's row of `tag_vectors`
    tag_vectors: Array  # (1 + tags, d): what a constant and each tag add to the mean
    shift: Array  # (d,): what the unknown features are expected to add
    covariance: Array  # (d, d)

    def means_of(self, entities: Entities, chosen: Array) -> Array:
        features = tag_features(tags(entities[chosen]), self.vocabulary)
        # Unlike a matrix product, this rounds each row the same way whatever the other rows are.
        return self.shift + np.einsum("ot,tk->ok", features, self.tag_vectors)


class SideHandover(NamedTuple):
    """What the sampler has learned about all users, or all items."""

    means: Array  # (owners, d): of the posterior
    last_draw: Array  # (owners, d)
    noise_factor: Array  # (owners,)
    prior: OwnPrior
    newcomers: TagPrior
    drifts: list[DriftPosterior]


class Handover(NamedTuple):
    """All that a filter needs to go on from the sampler."""

    users: SideHandover
    items: SideHandover
    intercept: float
    noise: float  # its variance
    cuts: Array  # (levels + 1,)
    scale: Scale  # the working scale


def fit_and_hand_over(gibbs: DriftGibbs, ratings: Ratings) -> Handover:
    """Fit `gibbs`, and sum up its last chain. The sampler's working memory is free again afterwards."""
    sampler = gibbs.sample(ratings)
    blocks = gibbs.params.blocks
    block_sweeps = gibbs.params.block_sweeps
    return Handover(
        users=_sum_up(sampler.users, gibbs.users, blocks, block_sweeps),
        items=_sum_up(sampler.items, gibbs.items, blocks, block_sweeps),
        intercept=sampler.intercepts[-1],
        noise=float(gibbs.noise),
        cuts=gibbs.cuts,
        scale=gibbs.scale,
    )


def _sum_up(side: SideSampler, posterior: SidePosterior, blocks: int, block_sweeps: int) -> SideHandover:
    """One side's last `blocks` blocks."""
    coefficients = side.coefficient_sums[-blocks:].mean(0) / block_sweeps
    prior = OwnPrior(side.prior.features @ coefficients, np.linalg.inv(side.prior.precision))

    # A newcomer has only the first features, so what the others explain adds to its uncertainty.
    known = 1 + len(posterior.vocabulary)
    from_others = side.prior.features[:, known:] @ coefficients[known:]
    latest = from_others[int((1 - LATEST_SHARE) * len(from_others)) :]
    covariance = prior.covariance + np.cov(from_others.T, bias=True)
    return SideHandover(
        means=posterior.vectors[:, -blocks:].mean(1),
        last_draw=side.vectors[:, : side.prior.d],
        noise_factor=posterior.noise_factor[:-1],
        prior=prior,
        newcomers=TagPrior(posterior.vocabulary, coefficients[:known], latest.mean(0), covariance),
        drifts=posterior.drifts,
    )


def item_covariances(handover: Handover, ratings: Ratings) -> Iterator[tuple[slice, Array]]:
    """Batches of items, each with the covariances of their vectors given the users' last draw: (items, d, d).

    A covariance's inverse is the prior's precision, plus ``x xᵀ / noise`` for each rating by a user x.
    """
    users = handover.users
    items = handover.items
    precision = (1 / handover.noise / users.noise_factor).astype(np.float32)[ratings.user]
    precision /= items.noise_factor.astype(np.float32)[ratings.item]
    weights = scipy.sparse.csr_array((precision, (ratings.item, ratings.user)))
    del precision
    design = pad(users.last_draw)
    design[:, BIAS] = 1
    prior_precision = np.linalg.inv(items.prior.covariance)
    item_count, d = items.means.shape
    for first in range(0, item_count, INVERTED_AT_ONCE):
        stop = min(first + INVERTED_AT_ONCE, item_count)
        sums = padded_zeros(stop - first, d, d)
        _add_outer_products(sums, weights.indptr[first:], weights.indices, weights.data, design)
        yield slice(first, stop), np.linalg.inv(sums[:, :, :d] + prior_precision)


@kernel
def _add_outer_products(out: Array, starts: Array, user: Array, weights: Array, design: Array) -> None:
    for item in range(len(out)):
        for n in range(starts[item], starts[item + 1]):
            x = design[user[n]]
            for k in range(out.shape[1]):
                add_scaled(out[item, k], weights[n] * x[k], x)
