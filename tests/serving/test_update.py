"""`update` replaces a model's file so that no retry, kill or second update loses a row."""

import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support import COMMAND, QUICK, cli, demo, frame_of, refusal, wait_for, write

import tarsbench

FRAME = frame_of(demo(600)).sort_values("time", kind="stable", ignore_index=True)
# It stops in `update`, or while the new file is being written, for as long as a file of that name exists.
PAUSING = """
import os, time
import numpy as np

def pause(name):
    open(f"reached-{name}", "w").close()
    while os.path.exists(name):
        time.sleep(0.01)

class Counter:
    def fit(self, ratings):
        self.count = len(ratings)

    def update(self, ratings):
        self.count += len(ratings)
        pause("learning")
        if os.path.exists("writing"):
            os.fsync = lambda _: pause("writing")

    def predict(self, queries):
        return np.full(len(queries), np.nan if os.path.exists("broken") and self.count > 400 else 3.0)
"""
OWN = ["--model", "pausing.py:Counter"]


@pytest.fixture(autouse=True)
def _files(_in_own_folder):
    write("pausing.py", PAUSING)
    FRAME[400:500].to_csv("monday.csv", index=False)
    FRAME[500:].to_csv("tuesday.csv", index=False)
    tarsbench.train(FRAME[:400], OWN[1]).save("m.model")


def start(ratings):
    return subprocess.Popen([*COMMAND, "update", "m.model", ratings, *OWN], stderr=subprocess.PIPE, text=True)


def learned():
    return tarsbench.load("m.model", OWN[1]).model.count


def test_the_command_learns_as_python_does_and_says_what_it_dropped():
    model = tarsbench.train(FRAME[:400], "drift-filter")
    model.save("m.model")
    rows = pd.concat([FRAME[390:], FRAME[-1:].assign(user=""), FRAME[-1:].assign(user="ann", item="x")])
    rows.to_csv("new.csv", index=False)
    assert "line 212: the user is empty" in refusal("update", "m.model", "new.csv")
    done = cli("update", "m.model", "new.csv", "--set", "incomplete=skip")
    users = len(set(FRAME.user) - set(FRAME.user[:400])) + 1
    assert "Learned 201 rows of 212 rows read (dropped: 1 incomplete, 10 repeated)" in done.stderr
    assert f"with {users} new user" in done.stderr and done.returncode == 0
    model.update(rows, incomplete="skip")
    assert tarsbench.load("m.model").predict(FRAME).equals(model.predict(FRAME))

    before = Path("m.model").stat()
    assert "nothing new" in cli("update", "m.model", "new.csv", "--set", "incomplete=skip").stderr
    assert Path("m.model").stat().st_ino == before.st_ino


def test_two_at_once_lose_no_row():
    write("learning", "")
    first = start("monday.csv")
    wait_for(Path("reached-learning").exists)
    second = start("tuesday.csv")
    assert "waiting for it" in second.stderr.readline()
    Path("learning").unlink()
    first.communicate(), second.communicate()
    assert (first.returncode, second.returncode, learned()) == (0, 0, 600)


def test_a_kill_while_writing_leaves_the_old_model_and_a_retry_clears_up():
    write("writing", "")
    child = start("monday.csv")
    wait_for(Path("reached-writing").exists)
    child.kill()
    child.communicate()
    assert learned() == 400 and len(list(Path().glob(".*.partial"))) == 1
    Path("writing").unlink()
    assert tarsbench.update("m.model", "monday.csv", OWN[1]) == (100, 0)
    assert learned() == 500 and not list(Path().glob(".*.partial"))


def test_a_model_that_fails_or_cannot_learn_keeps_its_file():
    write("broken", "")
    done = cli("update", "m.model", "monday.csv", *OWN)
    assert done.returncode == 1 and "diverged" in done.stderr and learned() == 400
    tarsbench.train(FRAME, "ease").save("m.model")
    assert "batch only" in refusal("update", "m.model", "monday.csv")
    assert "not a tarsbench file" in refusal("update", "monday.csv", "m.model")
    assert "No such file" in refusal("update", "none.model", "monday.csv")


def test_a_newer_catalogue_describes_the_items_that_come_later():
    def catalogue(*rows):
        return write("items.csv", "sku,Product Name,category\n" + "".join(f"{row}\n" for row in rows))

    items = catalogue("1,Kettle,Kitchen", "a,Old name,Toys", "b,Ball,Toys")
    tarsbench.train(FRAME[:400], "drift-filter", items=items).save("m.model")
    catalogue("1,Renamed,Kitchen", "a,Abacus,Toys", "c,Cup,Kitchen", "d,Dish,Kitchen")
    FRAME[-1:].assign(item="c").to_csv("new.csv", index=False)
    assert "items.csv adds 2 items" in cli("update", "m.model", "new.csv", "--set", "items=items.csv").stderr
    tarsbench.update("m.model", write("empty.csv", ""), items=catalogue("e,Egg cup,Kitchen"))
    lists = tarsbench.load("m.model").recommend("stranger", min_ratings=0, only=[1, *"abcde"])
    assert set(lists.title) == {"Renamed", "Abacus", "Ball", "Cup", "Dish", "Egg cup"}
    write("items.csv", "sku,name\nf,Fork\n")
    assert "attribute 'genres'" in refusal("update", "m.model", "new.csv", "--set", "items=items.csv")


@pytest.mark.parametrize("name", ["drift", "trail"])
def test_a_model_goes_on_learning_once_its_items_have_other_attributes(name):
    def catalogue(genre):
        return write("items.csv", "id,genres\n" + "".join(f"{n},{genre}{n % 3}\n" for n in range(200)))

    model = tarsbench.train(FRAME[:300], name, items=catalogue("old"), **QUICK.get(name, {}))
    model.update(FRAME, items=catalogue("new"))
    assert model.recommend(1, min_ratings=0).genres.str.startswith("new").tolist() == [True] * 10


def test_rows_that_would_be_learned_wrongly_are_refused_or_dropped():
    orders = "customer,sku,order_date\na,1,2020-01-01\na,2,2024-01-01\n"
    tarsbench.train(write("o.csv", orders), "popular", start="2021-01-01").save("m.model")
    assert "(dropped: 1 repeated, 1 outside the date range)" in cli("update", "m.model", "o.csv").stderr
    assert tarsbench.update("m.model", write("old.csv", orders.replace("2024", "2019"))) == (0, 0)
    write("new.csv", "customer,sku,Placed\na,2,2024-02-09\n")
    assert "columns.time" in refusal("update", "m.model", "new.csv")
    assert tarsbench.update("m.model", "new.csv", columns={"time": "Placed"}) == (1, 0)
    write("new.csv", "customer,sku,date\na,3,2024-02-10\na,2 ,2024-02-10\n")
    assert "'2 ' where the training data has '2'" in refusal("update", "m.model", "new.csv")
