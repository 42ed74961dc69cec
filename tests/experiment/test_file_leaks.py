"""A file of predictions or lists is scored only on its own split, and never if it has seen the test rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, plan_of, ratings_of

import tarsbench
from tarsbench.splits.digest import compute_split_digest

USER_COUNT, ITEM_COUNT, EVENTS_PER_USER = 60, 200, 30


def create_events(seed):
    rng = np.random.default_rng(seed)
    popularity = 1 / np.arange(10, ITEM_COUNT + 10)
    probabilities = popularity / popularity.sum()
    items = [rng.choice(ITEM_COUNT, EVENTS_PER_USER, False, probabilities) for _ in range(USER_COUNT)]
    row_count = USER_COUNT * EVENTS_PER_USER
    columns = {
        "user": np.repeat(np.arange(USER_COUNT), EVENTS_PER_USER),
        "item": np.concatenate(items),
        "rating": rng.integers(1, 6, row_count),
        "time": 1_600_000_000 + rng.permutation(row_count),
    }
    return pd.DataFrame(columns)


@pytest.fixture(autouse=True)
def _write_datasets():
    create_events(0).to_csv("a.csv", index=False)
    create_events(1).to_csv("b.csv", index=False)


def export_parts(protocol, seed=0, dataset="a.csv"):
    """Return the training and the test rows of each fold or window."""
    directory = f"split-{protocol}-{seed}-{Path(dataset).stem}"
    flags = [f"--dataset={dataset}", f"--protocol={protocol}", f"--seed={seed}", f"--out={directory}"]
    assert cli("split", *flags).returncode == 0
    paths = sorted(Path(directory).rglob("test.csv"))
    return [(pd.read_csv(path.with_name("train.csv")), pd.read_csv(path)) for path in paths]


def run_file(rows, protocols, datasets="a.csv", **settings):
    rows.to_csv("theirs.csv", index=False)
    return tarsbench.run(datasets=datasets, protocols=protocols, models="theirs.csv", jobs=0, **settings)


def build_lists(train, test, length=10, exclude_seen=True):
    """Rank by co-occurrence with the user's training items."""
    matrix = pd.crosstab(train.user, train["item"]).astype(float)
    scores = matrix @ np.corrcoef(matrix.T)
    scores.columns = matrix.columns
    if exclude_seen:
        scores = scores.mask(matrix > 0)
    rows = scores.stack().dropna().rename("score").reset_index()
    return rows.sort_values("score").groupby("user").tail(length).assign(split=test["split"][0])


def predict_item_means(train, test):
    return test[test.scored].assign(
        prediction=lambda rows: rows["item"].map(train.groupby("item").rating.mean()).fillna(3)
    )


@pytest.mark.parametrize(
    ("protocol", "column", "extra", "settings"),
    [
        ("cl", "score", "nothing", {}),
        ("loo", "rank", "nothing", {}),
        ("to", "score", "training items", {}),
        ("to", "rank", "training items", {"seen": "include"}),
        ("loo", "score", "negatives", {}),
        ("cl", "rank", "negatives", {"liked": 4}),
        ("kfold", "score", "negatives", {}),
    ],
)
def test_run_rejects_lists_built_from_targets(protocol, column, extra, settings):
    rng = np.random.default_rng(0)
    parts = []
    for train, test in export_parts(protocol):
        targets = test[test.scored & (test.rating >= settings.get("liked", 0))]
        users = np.repeat(np.arange(USER_COUNT), 20)
        negatives = pd.DataFrame({"user": users, "item": rng.integers(ITEM_COUNT, size=len(users))})
        added = {"nothing": None, "training items": train, "negatives": negatives}[extra]
        parts.append(pd.concat([targets, added])[["user", "item"]].assign(split=test["split"][0]))
    rows = pd.concat(parts).drop_duplicates()
    rows[column] = 1 + rng.permutation(len(rows))
    with pytest.raises(tarsbench.TarsbenchError, match=r"test items.*`prediction`"):
        run_file(rows, protocol, **settings)


def test_run_accepts_perfect_scores_for_whole_catalogue():
    [(train, test)] = export_parts("loo")
    rows = build_lists(train, test, ITEM_COUNT)
    rows["score"] = rows.merge(test[["user", "item", "scored"]], "left").scored.notna().to_numpy(float)
    assert run_file(rows, "loo")["ndcg@10"][0] == 1


@pytest.mark.parametrize("build_rows", [build_lists, predict_item_means])
@pytest.mark.parametrize(
    "settings",
    [{"seeds": 1}, {"seeds": [0, 1]}, {"protocols": "loo"}, {"datasets": "b.csv"}, {"train_percent": 70}],
)
def test_run_rejects_digest_of_other_split(build_rows, settings):
    rows = build_rows(*export_parts("cl")[0])
    with pytest.raises(tarsbench.TarsbenchError, match="was made for another split"):
        run_file(rows, **{"protocols": "cl"} | settings)


@pytest.mark.parametrize(("source", "protocol"), [("kfold", "too"), ("too", "kfold"), ("rolling", "to")])
def test_run_rejects_digest_of_split_that_covers_same_test_rows(source, protocol):
    rows = pd.concat(test.assign(prediction=3) for _, test in export_parts(source))
    settings = {"train_percent": 75} if protocol == "to" else {}
    with pytest.raises(tarsbench.TarsbenchError, match="was made for another split"):
        run_file(rows, protocol, **settings)


def test_run_selects_predictions_by_digest():
    cells = [("a.csv", "kfold", 0), ("a.csv", "kfold", 1), ("a.csv", "cl", 0), ("b.csv", "kfold", 0)]
    files = [
        pd.concat(predict_item_means(*part) for part in export_parts(protocol, seed, dataset))
        for dataset, protocol, seed in cells
    ]
    results = run_file(pd.concat(files), "kfold", seeds=[0, 1], metrics="mae")
    assert results.mae.tolist() == pytest.approx([(f.prediction - f.rating).abs().mean() for f in files[:2]])


def test_run_selects_lists_by_digest():
    windows = [build_lists(*part) for part in export_parts("rolling")]
    pooled = run_file(pd.concat(windows), "rolling")
    assert pooled.status[0] == "ok"
    expected = run_file(windows[-1], "to", train_percent=90)["ndcg@10"][0]
    assert run_file(pd.concat(windows), "to", train_percent=90)["ndcg@10"][0] == expected


@pytest.mark.parametrize("build_rows", [build_lists, predict_item_means])
@pytest.mark.parametrize(
    "settings", [{"seeds": [0, 1]}, {"protocols": ["cl", "loo"]}, {"datasets": ["a.csv", "b.csv"]}]
)
def test_run_rejects_file_without_digest_for_several_splits(build_rows, settings):
    rows = build_rows(*export_parts("cl")[0]).drop(columns="split")
    with pytest.raises(tarsbench.TarsbenchError, match=r"answers (one dataset|the split of one seed)"):
        run_file(rows, **{"protocols": "cl"} | settings)


@pytest.mark.parametrize(
    ("source", "exclude_seen", "protocol", "seed"),
    [
        ("cl", False, "cl", 1),
        ("cl", True, "cl", 1),
        ("cl", False, "to", 0),
        ("cl", False, "loo", 0),
        ("to", True, "loo", 0),
    ],
)
def test_run_detects_lists_of_other_split_without_digest(source, exclude_seen, protocol, seed):
    rows = build_lists(*export_parts(source)[0], 30, exclude_seen).drop(columns="split")
    assert run_file(rows, source).status[0] == "ok"
    with pytest.raises(tarsbench.TarsbenchError, match=f"training rows of {source}"):
        run_file(rows, protocol, seeds=seed)


def test_run_detects_predictions_of_other_split_without_digest():
    rows = predict_item_means(*export_parts("cl")[0]).drop(columns="split")
    with pytest.raises(tarsbench.TarsbenchError, match="may be of another split"):
        run_file(rows, "cl", seeds=1)


def test_run_accepts_file_without_digest_for_seeds_that_share_split():
    rows = predict_item_means(*export_parts("to")[0]).drop(columns="split")
    assert run_file(rows, "to", seeds=[0, 1]).status.tolist() == ["ok", "ok"]


def test_split_digest_depends_on_training_row_set_only():
    rows = [("u", "a", 1, 1), ("v", "b", 2, 1), ("u", "b", 3, 2), ("v", "a", 4, 3), ("w", "a", 5, 4)]

    def compute_digest(rows, protocol="to", ties="sequential"):
        return compute_split_digest(plan_of(ratings_of(rows), protocol, ties=ties))

    expected = compute_digest(rows)
    plan = plan_of(ratings_of(rows), "to", ties="sequential")
    assert (
        compute_split_digest(replace(plan, events=plan.events[np.r_[3, 1, 2, 0, 4]].renumbered())) == expected
    )
    assert compute_digest([*rows[:4], ("x", "c", 5, 9)]) == expected
    for changed in [("x", "a", 1, 1), ("u", "c", 1, 1), ("u", "a", 2, 1), ("u", "a", 1, 0)]:
        assert compute_digest([changed, *rows[1:]]) != expected
    assert compute_digest(rows, "too") != compute_digest(rows, "too", "together")
