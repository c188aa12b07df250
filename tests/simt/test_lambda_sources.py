"""A lambda that is defined outside a kernel runs like any other function."""

import numpy as np
import pytest

from gpucourse import KernelError
from gpucourse.runtime.ufuncs import CudaUfunc

FUNCTIONS = [lambda x: x + 1, lambda x: x * 3 if x > 1 else -x, lambda x: 7, lambda x: x]


def scaled(factor):
    return lambda x: x * factor


@pytest.mark.parametrize("function", [*FUNCTIONS, scaled(5)])
def test_each_lambda_of_a_line_runs_as_itself(function):
    values = np.arange(4, dtype=np.float32)
    assert CudaUfunc(function, ["float32(float32)"], None)(values).tolist() == list(map(function, values))


def test_a_lambda_with_no_source_is_told_to_use_def():
    with pytest.raises(KernelError, match="lambda cannot be read.*`def`"):
        CudaUfunc(eval("lambda x: x"), ["float32(float32)"], None)(np.ones(4, np.float32))
