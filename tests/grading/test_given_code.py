"""Leaving out a lesson's own statements changes no mark. `given_code.py` has the argument; this holds its premises."""

import ast
import contextlib
import os
import pickle
import random
import warnings
from types import FunctionType

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpucourse.course.workbook import code_of, find_lesson
from gpucourse.exercises.registry import lesson_modules
from gpucourse.grading.cells import run_cell, statements_of
from gpucourse.grading.running.given_code import Mentions, always_runs, changeable_names, needless
from gpucourse.grading.running.names import names_bound_by

GIVEN = [
    "N = 4",
    "SIZES = {'a': 1}",
    "table = [0]",
    "def grow():\n    table.append(N)",
    "def show(x):\n    x.append(9)",
    "print(grow())",
    "show(table)",
    "alias = table",
    "alias.append(1)",
    "later = lambda: alias.append(2)",
    "later()",
    "for k in range(N):\n    table.append(k)",
    "other = [len(table)]",
    "other.append(mine())",
    "del k",
]
OWN = [
    "N = 2",
    "table = [7]",
    "def mine():\n    table.append(3)",
    "def mine(calls=[]):\n    calls.append(1)\n    return len(calls)\ndef answer():\n    return mine()",
    "def mine():\n    grow.calls = 1\ndef answer():\n    return hasattr(grow, 'calls')",
    "def print(x):\n    table.append(6)",
    "def mine():\n    SIZES.clear()\ndef answer():\n    return SIZES",
    "print = lambda x: table.append(5)",
    "def answer():\n    return table",
    "def answer():\n    return N, other",
    "def answer():\n    return k",
    "def answer():\n    return globals()['alias']",
    "def answer():\n    return grow.__globals__['table']",
    "def answer():\n    grow()\n    return eval('alias')",
]


def result_of(statements, left_out):
    names = {"print": lambda *values: None}
    for statement in statements:
        with contextlib.suppress(NameError):
            if ast.unparse(statement) not in left_out:
                exec(ast.unparse(statement), names)
    with contextlib.suppress(LookupError, NameError):
        return names["answer"]()


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, len(GIVEN)), st.sampled_from(OWN + GIVEN)), min_size=1, max_size=5))
def test_an_answer_cannot_tell_that_statements_were_left_out(insertions):
    texts = list(GIVEN)
    for position, text in insertions:
        texts.insert(position, text)
    statements = statements_of(texts)
    assert result_of(statements, needless(statements, GIVEN, ["answer"])) == result_of(statements, ())


def test_what_no_answer_needs_is_left_out():
    statements = statements_of([*GIVEN, "def answer():\n    return N"])
    assert needless(statements, GIVEN, ["answer"]) == set(GIVEN) - {*GIVEN[:2], *GIVEN[3:5]}


def fingerprint(value):
    """Of what a mark could depend on. A trace or a picture never changes, but for what it caches."""
    if isinstance(value, dict):
        return [(key, fingerprint(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | set):
        return list(map(fingerprint, value))
    if isinstance(value, np.ndarray) and value.nbytes < 10**7:
        return hash(value.tobytes())
    if isinstance(value, np.random.Generator):
        return pickle.dumps(value)
    return fingerprint(value.__defaults__) if isinstance(value, FunctionType) else id(value)


def outside_state():
    return pickle.dumps(np.random.get_state()), random.getstate(), np.geterr(), os.listdir()  # noqa: PTH208


@pytest.mark.exhaustive
@pytest.mark.parametrize("lesson", lesson_modules())
def test_a_lessons_statement_changes_only_names_that_it_mentions(lesson, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    statements = statements_of(code_of(find_lesson(lesson)))
    mentions, changeable, names = Mentions(statements), changeable_names(statements), {"__name__": "__main__"}
    run_cell("", names)
    for statement in statements:
        before, outside = {name: fingerprint(value) for name, value in names.items()}, outside_state()
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):  # some show an error
            run_cell(ast.unparse(statement), names)
        if not always_runs(statement):
            changed = {name for name in before if fingerprint(names.get(name)) != before[name]}
            changed -= {"get_ipython", "display", "__warningregistry__"}
            linked = changed - names_bound_by(statement)
            assert changed <= changeable and (not linked or mentions.of(statement) & changeable), ast.unparse(statement)
            assert outside_state() == outside, ast.unparse(statement)
