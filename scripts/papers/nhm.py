"""Chen and Lin (2019): Tables 1 to 3, the ablation, and the types that NHM learns."""

from pathlib import Path

import tarsbench
from papers import run_config, save_figure, save_table
from papers.figures import type_matrix, types_over_time
from tarsbench.core.errors import DataUnavailable
from tarsbench.report.drawing import house_style

PUBLISHED = {"ml-100k": "944 / 1,683 / 100,000", "epinions": "2,874 / 2,624 / 122,361"}


def reproduce(out: Path, datasets: list[str]) -> bool:
    results, folder = run_config("nhm_paper", out, datasets=datasets), out / "nhm_paper"
    rows = [["Dataset", "Users / items / ratings", "Density", "Published"], *map(_summary, datasets)]
    save_table(folder / "table1.md", {"Table 1: the datasets": rows})
    _draw_types(folder / "figures")
    return run_config("nhm_ablation", out).all_ok and results.all_ok


def _summary(name: str) -> list[str]:
    try:
        ratings = tarsbench.load_dataset(name).ratings
    except DataUnavailable as error:
        return [name, f"unavailable: {error}", "", PUBLISHED.get(name, "")]
    counts = f"{ratings.n_users:,} / {ratings.n_items:,} / {len(ratings):,}"
    return [name, counts, f"{len(ratings) / ratings.n_users / ratings.n_items:.2%}", PUBLISHED.get(name, "")]


def _draw_types(folder: Path) -> None:
    """The matrix p, and the types of the user with the most time points."""
    trained = tarsbench.train("ml-100k", "nhm")
    model, scale = trained.model, trained.known.scale
    user = int(model.users.history.count.argmax())
    with house_style():
        save_figure(folder / "nhm-p", type_matrix(scale.low + model.p * (scale.high - scale.low)))
        title = f"The types of user {trained.known.users.ids[user]}"
        save_figure(folder / "nhm-types", types_over_time(title, *model.types("user", user)))
