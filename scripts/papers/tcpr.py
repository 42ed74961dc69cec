"""Yang et al. (2019): every table and figure, and the cold start."""

from pathlib import Path
from typing import Any, NamedTuple

import loky
import numpy as np
import pandas as pd

import tarsbench
from papers import run_config, save_figure, save_table
from papers.figures import error_bars, genre_shares, loss_curves
from tarsbench.experiment.executors.worker import worker_environment
from tarsbench.report.drawing import house_style
from tarsbench.report.frames import histories_frame, results_frame
from tarsbench.report.results import Results
from tarsbench.splits.holdout import RandomSplit

DATASET, USER = "ml-1m", "234"
WEEKDAY, WEEKEND = "2003-02-26", "2003-03-01"  # a Wednesday and a Saturday
STUDY = {"filters": [2, 32], "stride": [2, 3], "learning_rate": [0.0005, 0.008], "batch_size": [2048, 32768]}


class Curves(NamedTuple):
    train: list[float]
    test: list[float]
    final: float  # the test MSE of the epoch that did best on validation


def reproduce(out: Path) -> bool:
    folder = out / "tcpr_paper"
    save_table(folder / "table1.md", {"Table 1: the dataset": _summary()})
    results = run_config("tcpr_paper", out)
    _comparison(folder, results)
    environment = worker_environment(1) | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with loky.ProcessPoolExecutor(min(loky.cpu_count(), 4), env=environment) as pool:
        saved = [pool.submit(_train, name, folder / f"{name}.model") for name in ("tcpr", "cnn")]
        settings = [{}, *({name: value} for name, values in STUDY.items() for value in values)]
        curves = list(pool.map(_curves, settings))
        _top_ten(folder, *(future.result() for future in saved))
    _study(folder, settings, curves)
    return results.all_ok


def _summary() -> list[list[str]]:
    ratings = tarsbench.load_dataset(DATASET).ratings
    genres = {genre for listed in ratings.items.attributes["genres"] for genre in listed.split("|")}
    weekend = (pd.to_datetime(ratings.time).day_of_week >= 5).mean()
    return [
        ["", "Users", "Films", "Ratings", "Genres", "At weekends (UTC)"],
        [
            "Ours",
            f"{ratings.n_users:,}",
            f"{ratings.n_items:,} rated",
            f"{len(ratings):,}",
            str(len(genres)),
            f"{weekend:.1%}",
        ],
        ["The paper's text", "6,040", "3,952", "1,000,000", "", ""],
    ]


def _comparison(folder: Path, results: Results) -> None:
    cl = (
        results_frame(results)
        .query("protocol == 'cl' and status == 'ok' and model != 'biases'")
        .set_index("model")
    )
    with house_style():
        for metric in ("mse", "rmse"):
            axes = error_bars("TC-PR and its baselines (ML-1M, CL)", metric.upper(), cl[metric].to_dict())
            save_figure(folder / "figures" / f"figure7-{metric}", axes)
    cold = histories_frame(results).query("protocol == 'to-cold'")
    groups = {
        "New users": ("user", ["0"]),
        "New films": ("item", ["0"]),
        "Users with 1 to 19 ratings": ("user", ["1-4", "5-19"]),
    }
    rows = [["RMSE under TO", "Scored", *results.models]]
    for title, (side, known) in groups.items():
        part = cold[(cold.side == side) & cold.known_ratings.isin(known)]
        sums = part.assign(squares=part.rmse**2 * part.scored).groupby("model")[["squares", "scored"]].sum()
        rmse = (sums.squares / sums.scored).reindex(results.models) ** 0.5
        rows.append([title, f"{sums.scored.max():,}", *map("{:.4f}".format, rmse)])
    save_table(folder / "cold_start.md", {"Cold start": rows})


def _train(name: str, path: Path) -> Path:
    tarsbench.train(DATASET, name).save(path)
    return path


def _top_ten(folder: Path, tcpr: Path, cnn: Path) -> None:
    lists = {
        "weekday": ("Table 3: TC-PR on weekdays", tarsbench.load(tcpr).recommend(USER, WEEKDAY, by="rating")),
        "weekend": ("Table 3: TC-PR at weekends", tarsbench.load(tcpr).recommend(USER, WEEKEND, by="rating")),
        "no-context": ("Table 4: CNN, with no context", tarsbench.load(cnn).recommend(USER, by="rating")),
    }
    tables = {
        f"{title}, user {USER}": [list(frame), *frame.round(3).to_numpy()] for title, frame in lists.values()
    }
    save_table(folder / "tables3-4.md", tables)
    with house_style():
        for name, (title, frame) in lists.items():
            save_figure(
                folder / "figures" / f"figure6-{name}", genre_shares(title.partition(": ")[2], frame.genres)
            )


def _curves(params: dict[str, Any]) -> Curves:
    """The test ratings are only watched: training stops on validation ratings."""
    plan = RandomSplit().plan(tarsbench.load_dataset(DATASET).ratings, 0)
    model, test = tarsbench.create_model("tcpr", **params), plan.ratings[plan.scored]

    def test_mse() -> float:
        return float(
            np.mean(
                (model.predict(test.queries).mean.clip(test.scale.low, test.scale.high) - test.value) ** 2
            )
        )

    train, tested = zip(
        *((loss, test_mse()) for loss in model.epochs(plan.ratings[: plan.score_from])), strict=True
    )
    return Curves(list(train), list(tested), test_mse())


def _study(folder: Path, settings: list[dict[str, Any]], curves: list[Curves]) -> None:
    rows = [["Setting", "Epochs", "Last training MSE", "Test MSE"]]
    for params, own in zip(settings, curves, strict=True):
        label = " ".join(f"{name} = {value}" for name, value in params.items()) or "defaults"
        rows.append([label, str(len(own.train)), f"{own.train[-1]:.4f}", f"{own.final:.4f}"])
    save_table(folder / "table2.md", {"Table 2: the parameter study": rows})
    with house_style():
        for name in STUDY:
            lines = {
                str(p.get(name, "default")): own[:2]
                for p, own in zip(settings, curves, strict=True)
                if name in p or not p
            }
            save_figure(folder / "figures" / f"figure5-{name}", loss_curves(name, lines))
