"""The model and the pictures work on traces, and need no front end of their own."""

import subprocess
import sys
import textwrap

import numpy as np

from gpucourse import gpu, trace
from gpucourse.hardware import table
from gpucourse.kernels.streams import fill
from gpucourse.sm.chip import chip_for
from gpucourse.sm.memory_system import OtherSMs
from gpucourse.sm.scheduler import Replay, ReplaySetup
from gpucourse.sm.timing import TimedBlock
from gpucourse.sm.turnover import turnover
from gpucourse.sm.workloads import workload_of


def packages_loaded_by(program):
    listing = "import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    child = subprocess.run([sys.executable, "-c", textwrap.dedent(program) + listing], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return set(child.stdout.split())


def test_importing_the_model_and_the_views_loads_no_front_end():
    loaded = packages_loaded_by("import gpucourse.sm, gpucourse.views\n")
    assert "gpucourse" in loaded and not loaded & {"clang", "numba"}


def test_a_cpp_kernel_is_traced_modelled_and_drawn_without_numba():
    loaded = packages_loaded_by("""
        import numpy as np
        from gpucourse.runtime.cpp_kernels import cpp
        from gpucourse.runtime.tracing import trace
        from gpucourse.sm import advise, roofline, timeline
        from gpucourse.views import show

        kernel = cpp("__global__ void twice(float* a) { a[8 * threadIdx.x] *= 2.0f; }")
        t = trace(kernel)[1, 32](np.ones(256, np.float32))
        assert timeline(t).seconds > 0
        for result in (t, timeline(t), advise(t), roofline(t)):
            assert show(result).png
    """)
    assert "clang" in loaded and "numba" not in loaded


def test_turnover_is_that_of_the_traced_kernel_on_every_card():
    traced = workload_of(trace(fill)[1, 32](np.zeros(32))).code.compile()
    for name in table("devices").device:
        chip = chip_for(gpu(name))
        replay = Replay(TimedBlock(chip, traced), ReplaySetup(OtherSMs(), 0, 1, 1))
        assert turnover(chip) == chip.shortest_block_cycles - replay.finish_times[0], name
