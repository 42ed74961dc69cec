"""A split goes out to another program, and that program's answers come back as a model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, demo, frame_of, refusal, write

import tarsbench

FRAME = frame_of(demo(1500)).eval("time = time // 10**9")
# Ids that must stay as they are written, and some re-ratings.
FRAME["user"] = "00" + FRAME.user
FRAME["item"] = FRAME.item.where(FRAME.item != FRAME.item.mode()[0], "=SUM(1,2)")
FRAME = pd.concat([FRAME, FRAME[:300].eval("time = time + 5").eval("rating = 6 - rating")], ignore_index=True)


@pytest.fixture(autouse=True)
def _ratings_file():
    FRAME.to_csv("ratings.csv", index=False)


def export(protocol, *flags, out="split"):
    done = cli("split", "--dataset=ratings.csv", "--protocol", protocol, "--out", out, *flags)
    assert done.returncode == 0, done.stderr


def read(path):
    return pd.read_csv(path, dtype={"user": str, "item": str})


def run(model, protocol="cl", jobs=0, **settings):
    return tarsbench.run(datasets="ratings.csv", protocols=protocol, models=model, jobs=jobs, **settings)


def guesses(test):
    """Another program's predictions, which differ between two ratings of one pair."""
    return test[test.scored].assign(prediction=lambda rows: 1 + rows.time % 40 / 10)


def rmse(rows):
    return np.sqrt(np.mean((rows.prediction - rows.rating) ** 2))


@pytest.mark.parametrize("protocol", ["cl", "to", "too", "loo", "kfold", "rolling"])
def test_predictions_for_an_exported_split_score_as_they_do_outside(protocol):
    export(protocol)
    folders = sorted(path.parent for path in Path("split").rglob("test.csv"))
    train, validation, test = (read(folders[-1] / f"{name}.csv") for name in ("train", "validation", "test"))
    assert list(test) == ["user", "item", "rating", "time", "scored", "split"]
    whole = pd.concat([train, test.drop(columns=["scored", "split"])]).replace("'=SUM(1,2)", "=SUM(1,2)")
    assert sorted(map(tuple, whole.to_numpy())) == sorted(map(tuple, FRAME.to_numpy()))
    assert len(validation.merge(train)) == len(validation) and (len(validation) > 0) == (protocol != "too")

    answers = pd.concat(guesses(read(folder / "test.csv")) for folder in folders)
    answers.sample(frac=1, random_state=0).to_csv("theirs.csv", index=False)
    theirs, ours = run(["theirs.csv", "biases"], protocol).itertuples()
    assert (theirs.scored, theirs.rmse) == (len(answers), pytest.approx(rmse(answers)))
    assert ours.scored == theirs.scored


def test_a_column_tells_seeds_apart_and_a_changed_file_is_scored_afresh():
    answers = []
    for seed in (0, 1):
        export("cl", f"--seed={seed}", out=f"split{seed}")
        answers.append(
            guesses(read(f"split{seed}/test.csv"))
            .drop(columns="split")
            .assign(seed=seed)
            .eval("prediction = prediction * 0 + 2 + seed")
        )
    pd.concat(answers).to_csv("theirs.csv", index=False)
    assert run("theirs.csv", seeds=[0, 1], out="out", jobs=1).rmse.tolist() == pytest.approx(
        list(map(rmse, answers))
    )
    pd.concat(answers).eval("prediction = rating").to_csv("theirs.csv", index=False)
    assert run("theirs.csv", seeds=[0, 1], out="out").rmse.tolist() == [0, 0]


def test_a_missing_row_fails_the_cell_and_is_named():
    export("to")
    answers = guesses(read("split/test.csv")).drop_duplicates(["user", "item"], keep=False)
    gone = answers.iloc[0]
    everything = guesses(read("split/test.csv"))
    everything.drop(index=gone.name).to_csv("theirs.csv", index=False)
    done = cli("run", "--dataset=ratings.csv", "--protocol=to", "--model=theirs.csv", "--jobs=0")
    assert done.returncode == 1 and f"no prediction for the user '{gone.user}'" in done.stderr


def test_a_missing_re_rating_is_not_answered_by_the_other_one():
    export("too")
    answers = guesses(read("split/test.csv"))
    answers.drop(index=answers.index[answers.duplicated(["user", "item"])][0]).to_csv(
        "theirs.csv", index=False
    )
    assert "has no prediction" in run("theirs.csv", "too").status[0]


@pytest.mark.parametrize("column", ["rank", "score"])
def test_lists_score_as_they_do_outside(column):
    export("to")
    train, test = read("split/train.csv"), read("split/test.csv")
    by_count = train.item.value_counts().index
    lists, recalls = [], []
    for user, own in test[test.scored].groupby("user"):
        seen = set(train.item[train.user == user])
        items = [item for item in by_count if item not in seen][:10]
        lists.append(
            pd.DataFrame({"user": user, "item": items, "rank": range(1, 11), "score": range(10, 0, -1)})
        )
        if relevant := set(own.item) - seen:
            recalls.append(len(relevant & set(items)) / len(relevant))
    pd.concat(lists)[["user", "item", column]].to_csv("lists.csv", index=False)
    assert run("lists.csv", "to")["recall@10"][0] == pytest.approx(np.mean(recalls))

    pd.concat(lists[len(lists) // 2 :]).to_csv("lists.csv", index=False)
    assert "has no list for the user" in run("lists.csv", "to").status[0]
    assert "needs several" in refusal("run", "--dataset=ratings.csv", "--protocol=kfold", "--model=lists.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,rating\n1,2,3\n", "needs a header with the columns user, item and prediction"),
        ("user,item,prediction\n1,2,3\n1,3,nan\n", "line 3: the prediction 'nan' is not a number"),
        ("user,item,prediction\n1,2,3\n1,2,4\n", "line 3: the user '1' and the item '2' have a second"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(text, message):
    write("theirs.csv", text)
    assert message in refusal("run", "--dataset=ratings.csv", "--model=theirs.csv")


def test_split_replaces_no_other_rows():
    export("cl")
    export("cl")
    before = Path("split/train.csv").read_bytes()
    assert "exists with other rows" in refusal(
        "split", "--dataset=ratings.csv", "--protocol=to", "--out=split"
    )
    assert Path("split/train.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--protocol=to", "may be of another split"),
        ("--protocol=kfold --seed=0 --seed=1", "split of one seed"),
    ],
)
def test_predictions_for_every_row_are_refused_where_they_would_leak(flags, message):
    FRAME.assign(prediction=3).to_csv("theirs.csv", index=False)
    assert message in refusal("run", "--dataset=ratings.csv", "--model=theirs.csv", *flags.split())


@pytest.mark.parametrize("name", ["pred-10:30.csv", r"C:\out\pred.csv", "run:best", "10:30/pred.tsv"])
def test_find_model_reads_file_with_colon_in_path(name):
    export("to")
    answers = guesses(read("split/test.csv"))
    write(name, answers.to_csv(index=False))
    assert run(name, "to").rmse[0] == pytest.approx(rmse(answers))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (r"C:\out\pred.parquet", "No such file"),
        (r"C:\src\mine.py", "name the class too"),
        (r"C:\src\mine.py:Mine", "there is no file"),
        ("absent:Mine", "cannot import absent"),
    ],
)
def test_find_model_reports_missing_path_by_kind(name, message):
    assert message in refusal("run", "--dataset=ratings.csv", "--model", name)
