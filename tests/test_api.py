"""The public names, and what a contributor can add with one class."""

import ast
import inspect
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import ROOT, demo

import tarsbench
from tarsbench.core.top_k import top_k
from tarsbench.models.registry import MODELS

PUBLIC = [name for name in dir(tarsbench) if not name.startswith("_")]


def test_dir_lists_the_api_and_an_editor_sees_the_same_names():
    tree = ast.parse(inspect.getsource(tarsbench))
    [for_editors] = [node for node in tree.body if isinstance(node, ast.If)]
    homes = {line.names[0].asname: line.module for line in for_editors.body}
    assert homes == {name: getattr(tarsbench, name).__module__ for name in PUBLIC}
    assert {"run", "train", "load", "Interactions"} <= set(PUBLIC)
    assert issubclass(tarsbench.Ratings, tarsbench.Interactions)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_of_its_own(name):
    text = getattr(tarsbench, name).__doc__
    assert text and not text.startswith(f"{name}(")


def test_a_repr_is_one_short_line():
    dataset = tarsbench.load_dataset("demo", size=300)
    for thing in (dataset, demo(), tarsbench.train(dataset, "biases"), *map(tarsbench.create_model, MODELS)):
        assert len(repr(thing)) < 100 and "\n" not in repr(thing) and " at 0x" not in repr(thing)


def test_using_it_leaves_the_callers_settings_alone():
    code = """
import csv, logging, sys
def settings(): return csv.field_size_limit(), sys.path[:], logging.root.handlers[:]
before = settings()
import tarsbench
open("r.csv", "w").write("user,item,rating\\na,b,1\\nb,b,2\\n")
open("m.py", "w").write("from tarsbench.models.biases import Biases as M")
tarsbench.train("r.csv", "m.py:M").recommend("a")
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("word", ['"cl"', '"to"', '"too"', "rmse"])
def test_only_its_own_folder_names_a_protocol_or_a_metric(word):
    """Docstrings and comments aside."""
    for path in (ROOT / "tarsbench").rglob("*.py"):
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
        if word in ast.unparse(tree).lower().replace("'", '"'):
            assert path.parent.name == ("metrics" if word == "rmse" else "splits"), path


@given(
    arrays(float, (3, 6), elements=st.sampled_from([-np.inf, -1, 0, 2])),
    st.integers(1, 8),
    st.permutations(range(6)),
)
def test_top_k_is_a_plain_sort(scores, k, tie_order):
    for row, found in zip(scores, top_k(scores, k, lambda _, item: np.array(tie_order)[item]), strict=True):
        allowed = [item for item in range(6) if row[item] > -np.inf]
        expected = sorted(allowed, key=lambda item, row=row: (-row[item], tie_order[item]))
        assert found.tolist() == [*expected, *[-1] * k][:k]
