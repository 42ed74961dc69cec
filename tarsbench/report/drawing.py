"""The look of every figure, and its files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tarsbench.report.terminal import one_line

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"]  # Okabe and Ito's
MARKERS = "os^Dv"
WIDTH, BOTTOM_MARGIN, TOP_MARGIN = 4.8, 0.48, 0.32  # in inches
LONGEST_TITLE = 44
NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # so that equal figures are equal files
_STYLE = {
    "text.parse_math": False,  # a label is text
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "tarsbench",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 3.5,
    "lines.linewidth": 1.3,
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        yield


def short(label: str, most: int = 18) -> str:
    label = one_line(label)
    return label if len(label) <= most else f"{label[: most // 2 - 1]}…{label[-(most // 2) :]}"


def new_axes(
    title: str, x: str, y: str, left: float = 0.14, right: float = 0.72, height: float = 3.0
) -> Axes:
    """`left` and `right` are shares of the width. An automatic layout would double the time to draw."""
    bottom = BOTTOM_MARGIN / height
    top = 1 - TOP_MARGIN / height
    axes = Figure((WIDTH, height)).add_axes((left, bottom, right - left, top - bottom))
    axes.set(title=short(title, LONGEST_TITLE), xlabel=x, ylabel=y)
    axes.locator_params(nbins=5)
    return axes


def add_legend(axes: Axes) -> None:
    lines = [line for line in axes.lines if line.get_gid() != "guide"]
    axes.legend(
        lines,
        [short(str(line.get_label())) for line in lines],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        handlelength=1.2,
    )


def to_bytes(axes: Axes, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(
        buffer,
        format=kind,
        dpi=150,
        metadata=NO_DATE.get(kind),
    )
    return buffer.getvalue()
