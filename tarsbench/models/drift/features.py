"""The features of each user and item, on which the sampler regresses the prior mean of its vector.

A group of features shares one prior, so each is scaled to a size of about 1.
"""

import numpy as np
import scipy.sparse
from numpy import ndarray as Array

from tarsbench.core.interactions import Ratings
from tarsbench.core.threads import in_ranges
from tarsbench.models.attributes import encode
from tarsbench.models.compiled.jit import kernel
from tarsbench.models.compiled.lanes import prefetch

# A rating's weight in the SVD is its user's count and its item's to these powers, so the busiest do not rule.
USER_COUNT_POWER = -0.5
ITEM_COUNT_POWER = -0.25
# The randomised SVD follows some more directions than it keeps, which makes the kept ones more exact.
OVERSAMPLING = 16
POWER_ITERATIONS = 5
LEAST_EIGENVALUE = 1e-5  # as a share of the largest; a smaller one is float32's rounding error
LEAST_PRODUCT_RATINGS = 60_000  # that are worth a thread
ROWS_AHEAD = 8  # how early a product asks memory for a row
LEAST_LENGTH = 1e-9  # so that a row of zeros is not divided by 0
LEAST_SHARE_AFTER = 0.02  # added to a share of the stream, to bound its logarithm for the last newcomers
MAX_TAGS = 32  # of one user or item
CONSTANT_FEATURE = 3  # larger than a tag's 1, so that the ridge holds the intercept less tightly


def co_rating_features(ratings: Ratings, rank: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each user's and each item's direction in a randomised SVD of who rated what (Halko et al., 2011).

    The shapes are (users, rank) and (items, rank), or narrower if the data have a lower rank.
    """
    user_weights = np.bincount(ratings.user) ** USER_COUNT_POWER
    item_weights = np.bincount(ratings.item) ** ITEM_COUNT_POWER
    weights = user_weights[ratings.user] * item_weights[ratings.item]
    rated = scipy.sparse.csr_array((weights.astype(np.float32), (ratings.user, ratings.item)))
    rated_by = rated.T.tocsr()
    directions = min(rank + OVERSAMPLING, *rated.shape)
    item_basis = rng.standard_normal((rated.shape[1], directions), np.float32)
    for _ in range(POWER_ITERATIONS):
        user_basis, _values = _orthonormalised(_product(rated, item_basis))
        item_basis, singular_values = _orthonormalised(_product(rated_by, user_basis))
    item_basis = np.ascontiguousarray(item_basis[:, :rank])
    return _evened(_product(rated, item_basis)), _evened(item_basis * singular_values[:rank])


def _product(sparse: scipy.sparse.csr_array, dense: Array) -> Array:
    """``sparse @ dense``, in threads."""
    out = np.zeros((sparse.shape[0], dense.shape[1]), np.float32)

    def multiply(first: int, stop: int) -> None:
        term = np.empty(dense.shape[1], np.float32)
        _add_product(out[first:stop], sparse.indptr[first:], sparse.indices, sparse.data, dense, term)

    in_ranges(multiply, np.diff(sparse.indptr), LEAST_PRODUCT_RATINGS)
    return out


@kernel
def _add_product(out: Array, starts: Array, index: Array, weights: Array, dense: Array, term: Array) -> None:
    """Like SciPy's product, but it does not wait for the rows of `dense` once they have outgrown the cache.

    Each `term` is rounded before it is added, as the SVD's signs, and so a seed's draws, hang on rounding.
    """
    for row in range(len(out)):
        for n in range(starts[row], starts[row + 1]):
            prefetch(dense, index[min(n + ROWS_AHEAD, len(index) - 1)])
            weight = weights[n]
            values = dense[index[n]]
            for k in range(len(term)):
                term[k] = weight * values[k]
            for k in range(len(term)):
                out[row, k] += term[k]


def _orthonormalised(columns: Array) -> tuple[Array, Array]:
    """An orthonormal basis of `columns`, strongest direction first, and their singular values."""
    eigenvalues, directions = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    kept = np.flatnonzero(eigenvalues > LEAST_EIGENVALUE * eigenvalues.max())[::-1]
    singular_values = np.sqrt(eigenvalues[kept])
    whitener = (directions[:, kept] / singular_values).astype(np.float32)
    return columns @ whitener, singular_values.astype(np.float32)


def _evened(rows: Array) -> Array:
    """Centred rows of about unit length. One that the SVD explains poorly stays shorter."""
    lengths = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), LEAST_LENGTH)
    rows = rows / np.sqrt(lengths * lengths.mean())
    return rows - rows.mean(0)


def activity_feature(owner: Array) -> Array:
    """How many ratings each owner has, on a centred log scale: (owners, 1)."""
    activity = np.log1p(np.bincount(owner))[:, None] / 2
    return activity - activity.mean()


def stream_positions(seconds: Array) -> Array:
    """For each rating, the share of all ratings that are earlier."""
    _, time_index, counts = np.unique(seconds, return_inverse=True, return_counts=True)
    earlier = np.cumsum(counts) - counts
    return (earlier / len(seconds))[time_index]


def era_features(owner: Array, position: Array) -> Array:
    """How much of the stream followed each owner's first rating, and its mean position: (owners, 2)."""
    first_position = np.ones(owner.max() + 1)
    np.minimum.at(first_position, owner, position)
    log_share_after = np.log(1 + LEAST_SHARE_AFTER - first_position)
    mean_position = np.bincount(owner, position) / np.bincount(owner)
    features = np.column_stack([log_share_after / 2, 2 * mean_position])
    return features - features.mean(0)


def tag_features(tag_lists: list[list[str]], vocabulary: dict[str, int]) -> Array:
    """A constant, then 1 for each tag that an owner has: (owners, 1 + tags)."""
    features = np.zeros((len(tag_lists), 1 + len(vocabulary)), np.float32)
    np.put_along_axis(features, encode(tag_lists, vocabulary, MAX_TAGS), 1, axis=1)
    features[:, 0] = CONSTANT_FEATURE
    return features
