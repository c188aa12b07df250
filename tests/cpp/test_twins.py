"""The same kernel in both languages gives the same bits, and asks the same of memory."""

import numpy as np
import pytest
from cpp.twins import LAUNCHES, fresh_arguments, traced, twin_of

from gpucourse.simt.results import COUNTERS

OF_MEMORY = [name for name in COUNTERS if name.startswith(("global_", "shared_", "bank_", "atomic_", "barriers"))]


@pytest.mark.parametrize("kernel", LAUNCHES, ids=lambda kernel: kernel.__name__)
def test_twins_agree(kernel):
    launch, twin = LAUNCHES[kernel](3), twin_of(kernel)
    in_python, in_cpp = fresh_arguments(kernel, launch), fresh_arguments(twin, launch)
    first, second = traced(kernel, launch, in_python), traced(twin, launch, in_cpp)
    for expected, found in zip(in_python, in_cpp, strict=False):
        np.testing.assert_array_equal(found, expected)
    assert not all(map(np.array_equal, in_cpp, launch.arguments)), "the kernel did something"
    assert first.hazards == second.hazards == ()
    assert first.shared_bytes == second.shared_bytes
    counts = [{name: getattr(t.counters, name) for name in OF_MEMORY} for t in (first, second)]
    assert counts[0] == counts[1]
