"""Metrics of predicted ratings."""

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Predictions
from tarsbench.metrics.base import MeanMetric, Metric, ScoredRows, Totals

SMALLEST_PROBABILITY = 1e-9
PROBABILITY_BINS = 10
CHUNK = 250_000  # rows of probabilities at a time, which bounds the memory


class MSE(MeanMetric):
    title = "MSE"

    def numerators(self, truth: ScoredRows, predictions: Predictions) -> Array:
        return (predictions.mean - truth.value) ** 2


class RMSE(MSE):
    title = "RMSE"

    def finish(self, ratio: Array) -> Array:
        return np.sqrt(ratio)


class MAE(MeanMetric):
    title = "MAE"

    def numerators(self, truth: ScoredRows, predictions: Predictions) -> Array:
        return np.abs(predictions.mean - truth.value)


class LogLoss(MeanMetric):
    title = "Log loss"
    needs_probabilities = True

    def numerators(self, truth: ScoredRows, predictions: Predictions) -> Array:
        assert predictions.probabilities is not None
        of_true_level = predictions.probabilities[np.arange(len(predictions)), truth.level]
        return -np.log(of_true_level.astype(np.float64).clip(SMALLEST_PROBABILITY, 1))


class Calibration(Metric):
    """The mean gap between a level's forecast probability and its frequency.

    Its sums have a column for each bin of probability. The rows are the number of forecasts, their sum, and
    how many came true.
    """

    title = "Calibration error"
    needs_probabilities = True

    def totals(self, truth: ScoredRows, predictions: Predictions) -> Totals:
        assert predictions.probabilities is not None
        counts, forecast, came_true = sums = np.zeros((3, PROBABILITY_BINS))
        for start in range(0, len(predictions), CHUNK):
            rows = slice(start, start + CHUNK)
            forecasts = predictions.probabilities[rows].astype(np.float64)
            bins = np.minimum((forecasts * PROBABILITY_BINS).astype(np.int64), PROBABILITY_BINS - 1)
            counts += np.bincount(bins.ravel(), minlength=PROBABILITY_BINS)
            forecast += np.bincount(bins.ravel(), forecasts.ravel(), PROBABILITY_BINS)
            came_true += np.bincount(
                bins[np.arange(len(bins)), truth.level[rows]], minlength=PROBABILITY_BINS
            )
        return Totals(sums)

    def value(self, sums: Array) -> Array:
        counts, forecast, came_true = sums
        return np.abs(forecast - came_true).sum() / counts.sum()
