"""One self-contained page, and its figures as files for a paper."""

import base64
from collections.abc import Iterator
from typing import Any, NamedTuple

import jinja2

from tarsbench.metrics.base import Metric
from tarsbench.metrics.rating import Calibration
from tarsbench.report.drawing import house_style, to_bytes
from tarsbench.report.figures import KINDS, RELIABILITY, FigureKind
from tarsbench.report.frames import as_json
from tarsbench.report.names import safe_names
from tarsbench.report.results import Results
from tarsbench.report.table import Table
from tarsbench.report.tables import format_figure, format_published

Row = dict[str, Any]


class Drawing(NamedTuple):
    title: str
    file: str
    svg: str  # in base64
    pdf: bytes


def page_and_figures(results: Results, tables: list[Table]) -> Iterator[tuple[str, bytes]]:
    calibrations = [metric for metric in results.metrics.computed if isinstance(metric, Calibration)]
    sections = {kind: list(_draw(results, kind, results.paired)) for kind in KINDS}
    sections[RELIABILITY] = list(_draw(results, RELIABILITY, [*calibrations]))
    for drawings in sections.values():
        for drawing in drawings:
            yield drawing.file, drawing.pdf

    loader = jinja2.PackageLoader(str(__package__), ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["figure"] = format_figure
    page = environment.get_template("report.html.jinja").render(
        name=results.name,
        tables=tables,
        averages=results.tables.spread == "std",
        remarks=results.remarks,
        against_published=_against_published(results),
        sections={kind: drawings for kind, drawings in sections.items() if drawings},
        differences=_against_best(results),
        winners=_winners(results),
        parameters=_fixed_parameters(results),
        splits=results.splits,
        **results.description,
    )
    yield "report.html", page.encode()


def _draw(results: Results, kind: FigureKind, metrics: list[Metric]) -> Iterator[Drawing]:
    for metric in metrics:
        comparisons = results.comparisons[metric]
        suffix = "" if metric is metrics[0] else f" {metric.name}"
        names = safe_names([comparison.title + suffix for comparison in comparisons])
        for comparison, name in zip(comparisons, names, strict=True):
            with house_style():
                axes = kind.draw(comparison, results) if comparison.summaries else None
                if axes is None:
                    continue
                svg = base64.b64encode(to_bytes(axes, "svg")).decode()
                pdf = to_bytes(axes, "pdf")
            yield Drawing(comparison.title, f"figures/{kind.name}-{name}.pdf", svg, pdf)


def _against_published(results: Results) -> list[Row]:
    names = {name for published in results.published.values() for name in published.figures}
    metrics = [metric for metric in results.metrics.computed if metric.name in names]
    rows: dict[tuple[str, str, str], Row] = {}
    for comparison in results.comparisons_by(metrics):
        title = comparison.metric.title
        for summary in comparison.summaries:
            key = comparison.dataset, comparison.protocol, summary.model
            if key not in results.published:
                continue
            theirs = results.published[key].figures.get(comparison.metric.name)
            row = rows.setdefault(key, dict(zip(("dataset", "protocol", "model"), key, strict=True)))
            row[f"our {title}"] = summary.value
            row[f"their {title}"] = None if theirs is None else format_published(theirs)
            row[f"{title} gap"] = None if theirs is None else f"{summary.value - theirs:+.4f}"
    return list(rows.values())


def _against_best(results: Results) -> list[Row]:
    rows = []
    for comparison in results.comparisons_by(results.paired):
        labels = {
            "dataset": comparison.dataset,
            "protocol": comparison.protocol,
            "metric": comparison.metric.title,
        }
        rows += [labels | pair._asdict() for pair in comparison.against_best]
    return rows


def _winners(results: Results) -> list[Row]:
    return [
        row.name._asdict()
        | {"candidate": as_json(trial.candidate), f"validation {trial.metric}": trial.score}
        for row in results.rows
        for trial in row.trials
        if trial.is_winner
    ]


def _fixed_parameters(results: Results) -> list[Row]:
    rows: dict[str, Row] = {}
    for row in results.rows:
        if not row.params:
            continue
        varied = row.trials[0].candidate if row.trials else {}
        listed = ", ".join(
            f"{key}={as_json(value)}" for key, value in row.params.items() if key not in varied
        )
        rows[row.name.model] = {"model": row.name.model, "refits": row.refits, "parameters": listed}
    return list(rows.values())
