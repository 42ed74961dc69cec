"""The tables' options, their LaTeX, the times and the error over time."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import demo, frame_of, plan_of, refusal, write

import tarsbench
from tarsbench.core import clock
from tarsbench.core.timing import Timing
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.experiment.api import prepare
from tarsbench.report.frames import comparisons_frame, results_frame
from tarsbench.report.latex import as_latex
from tarsbench.report.markup import as_markdown
from tarsbench.report.tables import make_tables
from tarsbench.report.times import times_table

DATASETS = ["MovieLens-100k", "ml-1m", "Amazon Video Games", "movietweetings"]
OURS = "my_model.py:TwoTower"
MODELS = [
    "mean",
    {"name": "biases", "label": OURS},
    {"name": "biases", "label": "near", "params": {"item_shrinkage": 2.2}},
    {"name": "pmf", "refits": 2},
]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    datasets = [{"name": "demo", "label": label, "size": 900 + 100 * k} for k, label in enumerate(DATASETS)]
    config = {"datasets": datasets, "protocols": ["cl", {"name": "too", "sample": 150}], "models": MODELS}
    config |= {"seeds": [0, 1, 2], "metrics": ["rmse", "ndcg@10", "recall@20"]}
    return prepare(config, {}).run(tmp_path_factory.mktemp("out"), jobs=0, write=False)


def with_options(results, datasets=4, **options):
    rows = [row for row in results.rows if row.name.dataset in DATASETS[:datasets]]
    return replace(results, rows=rows, tables=results.tables.updated({"tables": options}))


def markdown_cells(results):
    """The cells of `by_dataset` tables, by protocol, row and heading."""
    cells = {}
    for section in as_markdown(make_tables(results)).split("## Results under ")[1:]:
        header, _, *rows = [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("|")]
        for label, *texts in rows:
            for head, text in zip(header[1:], texts, strict=True):
                cells[section.split()[0], label.replace("\\", ""), head] = text
    return cells


@pytest.mark.parametrize(("named", "met"), [(OURS, ""), ("mean", "†")])
def test_means_deviations_gains_and_marks_follow_from_the_csv_files(results, named, met):
    results = with_options(results, layout="by_dataset", spread="std", digits=3, gain=named)
    cells, pairs = markdown_cells(results), comparisons_frame(results)
    seen = set()
    for (dataset, protocol), rows in results_frame(results).groupby(["dataset", "protocol"]):
        for metric, title, sign in [("rmse", "RMSE", -1), ("recall@20", "Recall@20", 1)]:
            means, deviations = rows.groupby("model")[metric].mean(), rows.groupby("model")[metric].std()
            own = pairs[(pairs.dataset == dataset) & (pairs.protocol == protocol) & (pairs.metric == metric)]
            p = {frozenset([pair.better, pair.worse]): pair.p_holm for pair in own.itertuples()}
            best = (sign * means).idxmax()
            for model, mean in means.items():
                figure = f"{mean:.3f}"
                if mean == means[best]:
                    figure = f"**{figure}**"
                elif p[frozenset([model, best])] >= 0.05:
                    figure = f"<ins>{figure}</ins>"
                mark = "‡" if (protocol, model) == ("too", "pmf") else ""
                assert (
                    cells[protocol, model, f"{dataset} {title}"]
                    == f"{figure}{mark} ± {deviations[model]:.3f}"
                )
                seen.add(figure[0])
            rival = (sign * means.drop(named)).idxmax()
            gain = 100 * sign * (means[named] - means[rival]) / means[rival]
            mark = "†" if p[frozenset([named, rival])] < 0.05 else ""
            assert cells[protocol, "Gain", f"{dataset} {title}"] == f"{gain + 0.0:+.1f}%{mark}"
            seen.add(mark)
    assert seen >= {"*", "<", "0", met}


def test_a_gain_has_every_default_metric_tested():
    small = {"datasets": {"name": "demo", "size": 600}, "models": ["mean", "biases"], "jobs": 0}
    assert set(tarsbench.run(**small).comparisons.metric) == {"rmse"}
    assert set(tarsbench.run(**small, tables={"gain": "biases"}).comparisons.metric) == {"rmse", "mae"}


def compile_twocolumn(latex, packages=""):
    """The log of a paper that has these tables."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    if packages and subprocess.run(["kpsewhich", f"{packages}.sty"], capture_output=True).returncode:
        pytest.skip(f"{packages} is not installed")
    preamble = r"\documentclass[twocolumn]{article}" + (rf"\usepackage{{{packages}}}" if packages else "")
    write("paper.tex", rf"{preamble}\begin{{document}}Text.{latex}\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], stdin=subprocess.DEVNULL, capture_output=True
    )
    assert done.returncode == 0, done.stdout
    return Path("paper.log").read_text(errors="replace")


@pytest.mark.parametrize("booktabs", [False, True])
def test_two_by_two_fit_a_column_and_four_by_three_a_page(results, booktabs):
    paper = []
    for spread in ("interval", "std", "none"):
        for datasets, metrics, environment in [(2, ["rmse", "recall@20"], "table"), (4, [], "table*")]:
            options = {"layout": "by_dataset", "spread": spread, "gain": OURS, "booktabs": booktabs}
            own = with_options(results, datasets, metrics=metrics, label=f"t{len(paper)}", **options)
            latex = as_latex(make_tables(own), own.tables)
            assert re.findall(r"\\begin\{(table\*?)\}", latex) == [environment] * 2  # one for each protocol
            assert latex.count(f"{{l{'c' * datasets * len(metrics or range(3))}}}") == 2
            assert (r"\toprule" in latex, r"\hline" in latex) == (booktabs, not booktabs)
            paper.append(latex + r"\clearpage")
    log = compile_twocolumn("".join(paper), "booktabs" if booktabs else "")
    assert "Overfull" not in log and "too large" not in log
    assert r"\newlabel{t1:results-under-too}" in Path("paper.aux").read_text()


def test_what_does_not_fit_is_cut_into_parts_with_labels_of_their_own(results):
    wide = with_options(results, layout="by_dataset", digits=8)
    tables = [*make_tables(results), *make_tables(wide), times_table(results)]
    tables[0].rows |= {f"model {k}": tables[0].rows["pmf"] for k in range(30)}
    latex = as_latex(tables, results.tables)
    labels = re.findall(r"\\label\{(.*?)\}", latex)
    assert len(set(labels)) == len(labels) and {"tab:rmse:4", "tab:results-under-cl:2"} <= set(labels)
    assert latex.count("model 29 &") == 2
    log = compile_twocolumn(latex.replace(r"\begin{table", r"\clearpage\begin{table"))
    assert "Overfull" not in log and "too large" not in log


def test_a_table_laid_out_for_a_wider_page_is_overfull(results):
    """So the tests above can fail."""
    own = with_options(results, layout="by_dataset", spread="std", page_width=1000)
    assert "Overfull" in compile_twocolumn(as_latex(make_tables(own), own.tables))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("tables.digit=3", "did you mean 'digits'"),
        ("tables.digits=0", "tables: digits"),
        ("tables.gain=maen", "did you mean 'mean'"),
        ("tables.metrics=hit@5", "'hit@5' is not among"),
        ("tables.label=a}b", "tables: label"),
        ("tables=3", "tables"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(setting, message):
    assert message in refusal("run", "--dataset", "demo", "--model", "mean", "--set", setting)
    assert not Path("results").exists()


def test_fits_and_predictions_are_timed_apart(monkeypatch):
    calls = []

    class Batch(tarsbench.Model):
        def fit(self, ratings):
            calls.append(100)

        def predict(self, queries):
            calls.append(1)
            return tarsbench.Predictions(np.full(len(queries), 3.0))

    monkeypatch.setattr(clock, "now", lambda: float(sum(calls)))
    plan = plan_of(demo(300), "too", refits=3)
    assert answer(Batch, plan, 0, Questions(rate=True)).timing == Timing(fit=300, predict=3)


def test_a_stream_has_one_time_and_a_grid_its_trials():
    model = {"name": "biases", "grid": {"item_shrinkage": [1, 2, 3]}}
    times = tarsbench.run(datasets=frame_of(demo(600)), protocols=["to", "too"], models=model, jobs=0).times
    assert times.trials.tolist() == [3, 3]
    filled = times[["fit_seconds", "predict_seconds", "seconds"]].notna().to_numpy().tolist()
    assert filled == [[True, True, True], [False, False, True]]


@pytest.mark.parametrize(("speed", "period", "frequency"), [(1, "month", "M"), (600, "hour", "h")])
def test_error_over_time_follows_from_the_predictions(speed, period, frequency):
    frame = frame_of(demo(1000))
    frame["time"] = pd.to_datetime(
        1_600_000_000 + (frame.time - frame.time.min()) // 10**9 // speed, unit="s", utc=True
    )
    dataset = {"name": "d", "frame": frame, "time_zone": "Asia/Kolkata"}
    settings = {"protocols": ["cl", "to", "too", "loo"], "seeds": [0, 1], "metrics": ["rmse", "hit@5"]}
    found = tarsbench.run(datasets=dataset, models="biases", **settings, predictions=True, jobs=0)
    dated = found.over_time
    assert set(dated.protocol) == {"to", "too", "loo"}
    assert set(dated.dropna().protocol) == {"too", "loo"}  # a list under TO has no date

    def starts(rows):
        local = pd.to_datetime(rows.time, unit="s") + pd.Timedelta(hours=5.5)
        return local.dt.to_period(frequency).dt.start_time

    rows, ranks = (table[table.protocol == "too"] for table in (found.predictions, found.ranks))
    squares = ((rows.prediction - rows.rating) ** 2).groupby(starts(rows))
    hits = (ranks["rank"].fillna(99) <= 5).groupby(starts(ranks))
    dated = dated[dated.protocol == "too"]
    assert set(dated.period) == {period}
    assert pd.to_datetime(dated.start).tolist() == list(squares.groups)
    assert dated.scored.tolist() == squares.size().tolist()
    assert dated.rmse.tolist() == pytest.approx((squares.mean() ** 0.5).tolist())
    assert dated["hit@5"].tolist() == pytest.approx(hits.mean().tolist())


def test_python_has_what_the_folder_has():
    settings = {"datasets": frame_of(demo(400)), "models": ["mean", "biases"], "protocols": "to", "jobs": 0}
    found = tarsbench.run(**settings, predictions=True)
    assert type(found) is pd.DataFrame and not list(Path().iterdir())
    tarsbench.run(**settings, predictions=True, out="out")
    for name in ("summary", "comparisons", "over_time", "predictions"):
        stored = pd.read_csv(f"out/{name}.csv", dtype={"user": str, "item": str})
        frames = [own.drop(columns="seconds", errors="ignore") for own in (getattr(found, name), stored)]
        assert len(stored)
        pd.testing.assert_frame_equal(*frames, check_dtype=False)
