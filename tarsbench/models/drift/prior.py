"""The prior of each user's or item's vector: a Bayesian regression on its features."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import solve_triangular

from tarsbench.models.drift.ahead import DrawnAhead

# Where a chain starts.
INITIAL_BIAS_PRECISION = 5.0
INITIAL_FACTOR_PRECISION = 20.0
INITIAL_RIDGE = 5.0
# A ridge's gamma prior, which is vague.
RIDGE_PRIOR_SHAPE = 1
RIDGE_PRIOR_RATE = 0.1
JITTER = 1e-6  # this share is added to the diagonal of the Gram matrix, which float32 may leave indefinite


class PriorRandoms(NamedTuple):
    """The random numbers for one draw of the prior."""

    precision_normals: Array  # (d, d)
    precision_gammas: Array  # (d,)
    coefficient_normals: Array  # (features, d)
    ridge_gammas: Array  # (groups,)


class PriorRegression:
    """``vectors ~ N(features @ coefficients, inv(precision))``, with a ridge for each group of features.

    Args:
        groups: The groups of features, each of shape (owners, its features).
        d: The length of a vector.
    """

    # The state of a chain, which `start_chain` sets.
    ridge: Array  # (groups,)
    coefficients: Array  # (features, d)
    mean: Array  # (owners, d): features @ coefficients
    precision: Array  # (d, d)

    def __init__(self, groups: list[Array], d: int) -> None:
        self.d = d
        self.features = np.hstack(groups, dtype=np.float32)
        self.gram = (self.features.T @ self.features).astype(np.float64)
        self.group_sizes = np.array([group.shape[1] for group in groups])
        self.group_of_feature = np.repeat(np.arange(len(groups)), self.group_sizes)

    def randoms_from(self, ahead: DrawnAhead) -> PriorRandoms:
        owner_count, feature_count = self.features.shape
        degrees_of_freedom = owner_count + feature_count + self.d + 1  # of the precision's Wishart posterior
        return PriorRandoms(
            precision_normals=ahead.few_normals(self.d, self.d),
            precision_gammas=ahead.gammas((degrees_of_freedom - np.arange(self.d)) / 2),
            coefficient_normals=ahead.few_normals(feature_count, self.d),
            ridge_gammas=ahead.gammas(RIDGE_PRIOR_SHAPE + self.group_sizes * self.d / 2),
        )

    def start_chain(self) -> None:
        owner_count, feature_count = self.features.shape
        self.ridge = np.full(len(self.group_sizes), INITIAL_RIDGE)
        self.coefficients = np.zeros((feature_count, self.d))
        self.mean = np.zeros((owner_count, self.d), np.float32)
        self.precision = np.diag([INITIAL_BIAS_PRECISION] + [INITIAL_FACTOR_PRECISION] * (self.d - 1))

    def draw(self, vectors: Array, randoms: PriorRandoms) -> None:
        """Draw the precision, the coefficients and the ridges in turn, given `vectors` (owners, d)."""
        precision_root = self._draw_precision_root(vectors, randoms)
        self.precision = precision_root @ precision_root.T
        self.coefficients = self._draw_coefficients(vectors, precision_root, randoms)
        self.mean = self.features @ self.coefficients.astype(np.float32)
        self.ridge = self._draw_ridge(precision_root, randoms)

    def _draw_precision_root(self, vectors: Array, randoms: PriorRandoms) -> Array:
        """The Cholesky factor of a Wishart draw, by Bartlett's decomposition."""
        d = self.d
        ridge = self.ridge[self.group_of_feature]
        residual = vectors - self.mean
        scatter = (
            residual.T @ residual + self.coefficients.T @ (ridge[:, None] * self.coefficients) + np.eye(d)
        )
        below_diagonal = np.tril(randoms.precision_normals, -1)
        diagonal = np.sqrt(2 * randoms.precision_gammas)  # twice a gamma number is a chi-squared one
        return np.linalg.cholesky(np.linalg.inv(scatter)) @ (below_diagonal + np.diag(diagonal))

    def _draw_coefficients(self, vectors: Array, precision_root: Array, randoms: PriorRandoms) -> Array:
        """A matrix normal draw around the ridge regression's solution."""
        ridge = self.ridge[self.group_of_feature]
        lower = np.linalg.cholesky(self.gram + np.diag(ridge + JITTER * self.gram.diagonal()))
        whitened = solve_triangular(lower, self.features.T @ vectors, lower=True, check_finite=False)
        whitened += randoms.coefficient_normals @ np.linalg.inv(precision_root)
        return solve_triangular(lower.T, whitened, check_finite=False)

    def _draw_ridge(self, precision_root: Array, randoms: PriorRandoms) -> Array:
        """A gamma draw for each group, from the size of its coefficients."""
        feature_squares = ((self.coefficients @ precision_root) ** 2).sum(1)
        squares = np.bincount(self.group_of_feature, feature_squares, minlength=len(self.group_sizes))
        return randoms.ridge_gammas / (RIDGE_PRIOR_RATE + squares / 2)
