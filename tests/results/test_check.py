"""`tarsbench check`, and the regression tables that it guards."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, cli, need, refusal, write

from tarsbench.models.biases import Biases

CONFIG = ROOT / "configs/regression.yaml"
TABLE = "dataset,protocol,model,seed,status,scored,rmse,mae\nd,cl,a,0,ok,9,0.9,0.7\nd,cl,b,0,ok,9,0.8,0.6\n"


@pytest.mark.parametrize("dataset", ["demo", "ml-100k"])
def test_every_model_and_protocol_is_as_expected(dataset):
    if dataset != "demo":
        need(dataset)
    assert cli("run", CONFIG, "--dataset", dataset).returncode == 0
    done = cli("check", "results/regression/results.csv", ROOT / f"data/expected-{dataset}.csv")
    assert (done.returncode, done.stdout) == (0, "All 42 cells are as expected.\n")


def test_every_ranker_and_protocol_is_as_expected():
    assert cli("run", ROOT / "configs/regression_ranking.yaml").returncode == 0
    done = cli("check", "results/regression_ranking/results.csv", ROOT / "data/expected-ranking.csv")
    assert (done.returncode, done.stdout) == (0, "All 44 cells are as expected.\n")


def test_a_changed_model_trips_it(monkeypatch):
    monkeypatch.setattr(Biases, "_fit", lambda self, ratings: self.update(ratings[: len(ratings) // 2]))
    cli("run", CONFIG, "--dataset", "demo", "--model", "biases", "--jobs", 0)
    done = cli("check", "results/regression/results.csv", ROOT / "data/expected-demo.csv")
    assert done.returncode == 1
    assert "moved    demo cl biases 0: rmse" in done.stdout and "too biases" not in done.stdout


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("0.9,", "0.902,", ["moved    d cl a 0: rmse 0.9 -> 0.902"]),
        ("0.7", "nan", ["moved    d cl a 0: mae 0.7 -> nan"]),
        ("9,0.8", "8,0.8", ["moved    d cl b 0: scored 9 -> 8"]),
        ("ok,9,0.8,0.6", "failed: why,,,", ["moved    d cl b 0: status ok -> failed: why"]),
        (",b,", ",c,", ["missing  d cl b 0", "new      d cl c 0"]),
    ],
)
def test_lists_each_change(old, new, lines):
    files = write("now.csv", TABLE.replace(old, new)), write("expected.csv", TABLE)
    done = cli("check", *files)
    assert (done.returncode, done.stdout.splitlines()) == (1, lines)


def test_small_moves_and_spreadsheets_do_not_trip_it():
    saved = (
        TABLE.replace("0.9,", "0.9009,").replace(",", ";").replace(".", ",").replace("0;ok;9", "0,0;ok;9.000")
    )
    files = write("now.csv", TABLE.replace("ok,9", "ok,9000")), write("old.csv", f"\ufeffMy results\n{saved}")
    assert cli("check", *files).returncode == 0


def test_update_makes_the_results_expected():
    files = write("now.csv", TABLE), "expected.csv"
    assert "No such file" in refusal("check", *files)
    assert [cli("check", *files, "--update").returncode, cli("check", *files).returncode] == [0, 0]
    assert "not a results table" in refusal("check", "now.csv", write("r.csv", "user,item\n"), "--update")
    assert Path("r.csv").read_text() == "user,item\n"


def test_update_never_replaces_results():
    cli("run", "--dataset", "demo", "--model", "mean", "--jobs", 0)
    results = Path("results/run/results.csv")
    before, moved = results.read_text(), shutil.copy(results, "moved.csv")
    for source, target in (
        (write("expected.csv", TABLE), results),
        ("expected.csv", moved),
        (moved, results),
    ):
        assert "would replace the results" in refusal("check", source, target, "--update")
        assert Path(target).read_text() == before


def test_update_keeps_a_users_columns():
    header = "dataset,protocol,model,seed,rmse,mae,tolerance,Checked by\n"
    write("expected.csv", header + 'd,cl,b,0,0.5,0.6,0.01,"Ann, 007"\n')
    assert cli("check", write("now.csv", TABLE), "expected.csv", "--update").returncode == 0
    assert Path("expected.csv").read_text().splitlines() == [
        "dataset,protocol,model,seed,status,scored,rmse,mae,tolerance,Checked by",
        "d,cl,a,0,ok,9,0.9,0.7,,",
        'd,cl,b,0,ok,9,0.8,0.6,0.01,"Ann, 007"',
    ]
    fewer = write("fewer.csv", TABLE.replace(",b,", ",c,"))
    assert "would drop the cell d cl b 0 with its 'Checked by'" in refusal(
        "check", fewer, "expected.csv", "--update"
    )


def test_the_log_loss_is_guarded():
    table = "dataset,protocol,model,seed,rmse,mae,nll\nd,cl,a,0,0.9,0.7,{}\n"
    done = cli("check", write("now.csv", table.format(1.3)), write("expected.csv", table.format(1.2)))
    assert done.stdout == "moved    d cl a 0: nll 1.2 -> 1.3\n"


@pytest.mark.parametrize("dataset", ["demo", "ml-100k"])
def test_the_tolerances_tell_each_deterministic_model_from_every_other(dataset):
    table = pd.read_csv(ROOT / f"data/expected-{dataset}.csv")
    pairs = table.merge(table, on="protocol").query("model_x != model_y")
    gaps = np.maximum((pairs.rmse_x - pairs.rmse_y).abs(), (pairs.mae_x - pairs.mae_y).abs())
    exact = pairs.tolerance_x < 0.001  # all but the sampler and the networks
    assert (gaps > pairs.tolerance_x)[exact].all() and exact.sum() == 3 * 9 * 13 and table.nll.count() == 15


def test_nhm_too_config_gives_the_documented_figure():
    need("ml-100k")
    assert cli("run", ROOT / "configs/nhm_too.yaml", "--jobs", 0).returncode == 0
    [row] = pd.read_csv("results/nhm_too/results.csv").itertuples()
    assert row.scored == 97_392
    assert row.rmse == pytest.approx(0.9414, abs=1e-4)
