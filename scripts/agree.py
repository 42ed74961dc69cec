"""Show that other libraries report the figures that we do. The exit status is 1 if not.

Cornac and implicit compute ranking metrics from our lists, and Surprise predicts a split that we export.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import surprise
from cornac import metrics as cornac_metrics
from implicit.evaluation import ranking_metrics_at_k
from scipy.sparse import csr_matrix

import tarsbench
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.lists import RankRules
from tarsbench.evaluation.scorer import Scorer
from tarsbench.metrics.registry import find_metric
from tarsbench.report.markup import markdown_table
from tarsbench.splits.holdout import RandomSplit

DATASET, MODEL, K = "ml-1m", "item-knn", 10
TOLERANCE = 1e-9
Figure = tuple[str, str, float, float]  # a metric, a library, its value and ours


class OurLists:
    """Stands in for one of implicit's models, with a user for each list."""

    def __init__(self, top: np.ndarray) -> None:
        self.top = top

    def recommend(self, users: np.ndarray, *_: object, **__: object) -> tuple[np.ndarray, None]:
        return self.top[users], None


def by_cornac(top: np.ndarray, relevant: csr_matrix) -> dict[str, float]:
    """Cornac's MAP and MRR take no k, so they are other metrics."""
    kinds = {"ndcg": cornac_metrics.NDCG, "recall": cornac_metrics.Recall}
    kinds |= {"precision": cornac_metrics.Precision, "hit": cornac_metrics.HitRatio}
    positives = np.split(relevant.indices, relevant.indptr[1:-1])
    lists = list(zip(positives, top, strict=True))
    return {name: np.mean([kind(K).compute(*one) for one in lists]) for name, kind in kinds.items()}


def by_implicit(top: np.ndarray, relevant: csr_matrix) -> dict[str, float]:
    """Its precision divides all hits by the most that there could be, so it is another metric."""
    figures = ranking_metrics_at_k(OurLists(top), relevant, relevant, K, show_progress=False)
    return {name: figures[name] for name in ("ndcg", "map")}


def of_our_lists() -> Iterator[Figure]:
    plan, rules = RandomSplit().plan(tarsbench.load_dataset(DATASET).events), RankRules()
    answers = answer(lambda _: tarsbench.create_model(MODEL), plan, 0, Questions(rank=rules, list_length=K))
    scorer = Scorer(plan, rules)
    lists = scorer.lists
    pairs = lists.list_of, plan.events.item[lists.rows]
    relevant = csr_matrix((np.ones(len(lists.rows)), pairs), (len(lists), plan.events.n_items))

    for library, compute in (("Cornac", by_cornac), ("implicit", by_implicit)):
        for name, theirs in compute(answers.rankings.top, relevant).items():
            yield f"{name}@{K}", library, theirs, scorer.value(find_metric(f"{name}@{K}"), answers)


def of_an_exported_split(folder: Path) -> Iterator[Figure]:
    export = ["split", "--dataset=ml-100k", "--protocol=cl", f"--out={folder}"]
    subprocess.run([sys.executable, "-m", "tarsbench", *export], check=True)
    train, test = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv").query("scored")
    columns = ["user", "item", "rating"]
    data = surprise.Dataset.load_from_df(train[columns], surprise.Reader(rating_scale=(1, 5)))
    model = surprise.SVD(random_state=0).fit(data.build_full_trainset())
    predictions = model.test(test[columns].itertuples(index=False))
    pd.DataFrame(predictions).assign(split=test["split"].to_numpy()).to_csv(folder / "svd.csv", index=False)

    ours = tarsbench.run(datasets="ml-100k", protocols="cl", models=str(folder / "svd.csv"), jobs=0)
    for name, compute in (("rmse", surprise.accuracy.rmse), ("mae", surprise.accuracy.mae)):
        yield name, "Surprise", compute(predictions, verbose=False), ours[name][0]


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        figures = [*of_our_lists(), *of_an_exported_split(Path(scratch))]
    rows = [[name, library, f"{theirs:.10f}", f"{ours:.10f}"] for name, library, theirs, ours in figures]
    print(markdown_table([["Metric", "Library", "Theirs", "Ours"], *rows]))
    return 0 if all(abs(ours - theirs) < TOLERANCE for _, _, theirs, ours in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
