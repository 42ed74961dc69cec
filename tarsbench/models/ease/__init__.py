"""EASE. `model` has the ranker, and `inverse` inverts its Gram matrix with the products of `blas`."""

from tarsbench.models.ease.model import EASE

__all__ = ["EASE"]
