"""The figures of the two papers."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy import ndarray as Array

from tarsbench.report.drawing import COLOURS, add_legend, new_axes


def _heat_map(axes: Axes, values: Array, label: str) -> Axes:
    image = axes.imshow(values, aspect="auto", origin="lower", cmap="viridis", interpolation="nearest")
    axes.figure.colorbar(image, axes.inset_axes((1.03, 0, 0.04, 1)), label=label)
    axes.locator_params(integer=True)
    return axes


def type_matrix(expected_ratings: Array) -> Axes:
    """NHM's p, as the rating that each user type is expected to give each item type."""
    return _heat_map(
        new_axes("NHM's matrix p", "Item type", "User type", right=0.82), expected_ratings, "Expected rating"
    )


def types_over_time(title: str, times: Array, gamma: Array) -> Axes:
    """One user's distribution over types at each of its time points."""
    axes = _heat_map(new_axes(title, "Time point", "User type", right=0.82), gamma.T, "Probability")
    places = np.linspace(0, len(times) - 1, 4).round().astype(int)
    axes.set_xticks(places, np.datetime_as_string(times[places], "D"), fontsize=8)
    return axes


def loss_curves(title: str, curves: Mapping[str, tuple[Sequence[float], Sequence[float]]]) -> Axes:
    """TC-PR's Figure 5: training MSE (dashed) and test MSE after each epoch, for each setting."""
    axes = new_axes(title, "Epoch (dashed: training, solid: test)", "MSE", right=0.8)
    for colour, (label, (train, test)) in zip(COLOURS, curves.items(), strict=False):
        axes.plot(range(1, len(train) + 1), train, "--", color=colour, gid="guide")
        axes.plot(range(1, len(test) + 1), test, color=colour, label=label)
    axes.locator_params("x", integer=True)
    add_legend(axes)
    return axes


def genre_shares(title: str, genres: Sequence[str]) -> Axes:
    """TC-PR's Figure 6: each genre's share of all the genres in a list of films."""
    counts = Counter(genre for listed in genres for genre in listed.split("|")).most_common()
    axes = new_axes(title, "Share of the list's genres (%)", "", left=0.24, right=0.96)
    total = sum(count for _, count in counts)
    axes.barh(range(len(counts)), [100 * count / total for _, count in counts], color=COLOURS[0])
    axes.set_yticks(range(len(counts)), [genre for genre, _ in counts])
    axes.invert_yaxis()
    return axes


def error_bars(title: str, metric: str, errors: Mapping[str, float]) -> Axes:
    """TC-PR's Figure 7: one bar for each model."""
    axes = new_axes(title, "", metric, right=0.96)
    axes.bar_label(axes.bar(range(len(errors)), list(errors.values()), color=COLOURS[0]), fmt="%.4f")
    axes.margins(y=0.15)
    axes.set_xticks(range(len(errors)), list(errors))
    return axes
