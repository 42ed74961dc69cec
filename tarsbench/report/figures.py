"""The report's figures. Each function draws one comparison, or nothing if that has nothing to show."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, NullLocator

from tarsbench.metrics.base import HISTORY_GROUPS, STREAM_PARTS
from tarsbench.metrics.comparison import Comparison
from tarsbench.metrics.intervals import ALPHA
from tarsbench.report.drawing import COLOURS, MARKERS, add_legend, new_axes, short
from tarsbench.report.over_time import by_date
from tarsbench.report.results import Results

MOST_LINES = len(COLOURS)
MOST_POINTS = 14  # as many as a legend has room for
FEWEST_FORECASTS = 20  # in a bin of probability, for each seed; fewer are just noise
SHORTEST_SECONDS = 1e-3
# For ticks that are years, months, days, hours, minutes and seconds apart; and what stands once beside them.
DATE_FORMATS = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
DATE_OFFSETS = ["", "", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"]


def differences(comparison: Comparison, results: Results) -> Axes | None:
    if not (pairs := comparison.against_best):
        return None
    label = f"Difference in {comparison.metric.title} from {short(pairs[0].better)}"
    inches = max(1.0 + 0.17 * len(pairs), 1.6)
    axes = new_axes(comparison.title, label, "", left=0.3, right=0.96, height=inches)
    places = np.arange(len(pairs))
    colour = COLOURS[0]
    fills = [colour if pair.p_holm < ALPHA else "white" for pair in pairs]
    axes.hlines(places, [pair.low for pair in pairs], [pair.high for pair in pairs], color=colour)
    axes.scatter([pair.difference for pair in pairs], places, 20, fills, edgecolors=colour, zorder=3)
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set_yticks(places, [short(pair.worse) for pair in pairs])
    axes.set_ylim(len(pairs) - 0.4, -0.6)
    return axes


def over_time(comparison: Comparison, results: Results) -> Axes | None:
    if not (dated := by_date(results, comparison)):
        return None
    axes = new_axes(comparison.title, f"Date (by {dated.period.name})", comparison.metric.title)
    for model, sums in list(dated.sums.items())[:MOST_LINES]:
        axes.plot(dated.starts, comparison.metric.value(sums), **_look(model, results.models))
    locator = AutoDateLocator(minticks=2, maxticks=5)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(
        ConciseDateFormatter(
            locator, formats=DATE_FORMATS, zero_formats=DATE_FORMATS, offset_formats=DATE_OFFSETS
        )
    )
    axes.tick_params("x", labelsize=8)
    add_legend(axes)
    return axes


def along_stream(comparison: Comparison, results: Results) -> Axes | None:
    if not (summaries := comparison.grouped_by("progress")):
        return None
    axes = new_axes(comparison.title, "Position in the stream (%)", comparison.metric.title)
    middles = (np.arange(STREAM_PARTS) + 0.5) * 100 / STREAM_PARTS
    for summary in summaries[:MOST_LINES]:
        axes.plot(
            middles,
            comparison.metric.value(summary.totals.by["progress"]),
            **_look(summary.model, results.models),
        )
    add_legend(axes)
    return axes


def by_history(comparison: Comparison, results: Results) -> Axes | None:
    if not (summaries := comparison.grouped_by("user_history")):
        return None
    axes = new_axes(comparison.title, "Number of events in the user's history", comparison.metric.title)
    _, counts = summaries[0].totals.by["user_history"]
    present = np.flatnonzero(counts)
    for summary in summaries[:MOST_LINES]:
        values = comparison.metric.value(summary.totals.by["user_history"])
        axes.plot(values[present], **_look(summary.model, results.models))
    axes.set_xticks(range(len(present)), [HISTORY_GROUPS[group] for group in present], fontsize=7)
    add_legend(axes)
    return axes


def against_seconds(comparison: Comparison, results: Results) -> Axes | None:
    axes = new_axes(comparison.title, "Time to fit and predict (s)", comparison.metric.title)
    for summary in comparison.summaries[:MOST_POINTS]:
        look: dict[str, Any] = _look(summary.model, results.models) | {"linestyle": "", "markersize": 6}
        axes.plot(np.log10(max(summary.seconds, SHORTEST_SECONDS)), summary.value, **look)
    low, high = axes.get_xlim()
    axes.set_xticks(np.arange(np.floor(low), np.ceil(high) + 1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda power, _: f"{10.0**power:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    add_legend(axes)
    return axes


def reliability(comparison: Comparison, results: Results) -> Axes | None:
    """For a comparison by `Calibration`."""
    if not (summaries := [summary for summary in comparison.summaries if summary.totals.overall.size]):
        return None
    axes = new_axes(comparison.title, "Predicted probability", "Observed frequency")
    axes.plot([0, 1], [0, 1], color="lightgrey", gid="guide")
    for summary in summaries[:MOST_LINES]:
        counts, forecast, came_true = summary.totals.overall
        enough = counts >= min(FEWEST_FORECASTS * comparison.seeds, counts.max())
        counts = np.where(enough, counts, np.nan)
        axes.plot(forecast / counts, came_true / counts, **_look(summary.model, results.models))
    add_legend(axes)
    return axes


def _look(model: str, models: list[str]) -> dict[str, Any]:
    """A model keeps its colour and marker in every figure."""
    place = models.index(model)
    return {
        "label": model,
        "color": COLOURS[place % len(COLOURS)],
        "marker": MARKERS[place % len(MARKERS)],
        "linestyle": "--" if place // len(COLOURS) % 2 else "-",
    }


class FigureKind(NamedTuple):
    name: str  # starts its files' names
    draw: Callable[[Comparison, Results], Axes | None]
    heading: str
    caption: str


# These are drawn for each metric by which the models are paired.
KINDS = [
    FigureKind(
        "differences",
        differences,
        "Differences from the best",
        "Paired 95% intervals. A hollow point cannot be told apart from the best.",
    ),
    FigureKind(
        "time",
        over_time,
        "Over time",
        f"A point for each period, at its start, for up to {MOST_LINES} of the best models.",
    ),
    FigureKind(
        "stream",
        along_stream,
        "Along the stream",
        f"Each twentieth of the stream, for up to {MOST_LINES} of the best models.",
    ),
    FigureKind(
        "history",
        by_history,
        "By the user's history",
        f"By how many of the user's events were known, for up to {MOST_LINES} of the best models.",
    ),
    FigureKind(
        "seconds",
        against_seconds,
        "Against compute time",
        "One run, without reading, tuning or compiling.",
    ),
]
RELIABILITY = FigureKind(
    "calibration", reliability, "Calibration", "A calibrated model lies on the diagonal."
)
