"""Lesson 21's kernels, their advice, and the picture of a fragment."""

import numpy as np
import pytest

from gpucourse import figures, trace
from gpucourse.kernels import wmma
from gpucourse.sm.advice import advice_at_scale


def traced(kernel, side=32):
    a, b = (np.random.default_rng(0).integers(-4, 5, shape).astype(np.float16) for shape in [(64, 96), (96, 128)])
    out = np.zeros((64, 128), np.float32)
    t = trace(kernel)[(128 // side, 64 // side), 128](a, b, out, 96, 128)
    np.testing.assert_array_equal(out, a @ b)
    assert t.hazards == ()
    return t


def test_the_kernels_multiply():
    traced(wmma.direct())
    traced(wmma.staged(pad=8, fragments=2), side=64)


def test_the_advice_is_a_padding_that_wmma_allows():
    advice = advice_at_scale(traced(wmma.staged()), ["bank-conflict"])
    assert "load_matrix_sync" in advice.source and "8 halves" in advice.message


@pytest.mark.parametrize("held", [{}, {"A": np.zeros((32, 8))}, {"A": np.arange(256).reshape(16, 16)}])
def test_a_fragment_is_drawn_only_if_32_lanes_hold_all_of_it(held):
    with pytest.raises(ValueError, match="32 rows"):
        figures.fragments(held)
