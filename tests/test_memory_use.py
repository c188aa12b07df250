"""What keeps a notebook's kernel small changes no result."""

import subprocess
import sys

import numpy as np
import pytest

from gpucourse import cuda, timeline, trace
from gpucourse.simt.sanitizer import access_log
from gpucourse.sm import scheduler


@cuda.jit
def half_wait_at_a_barrier(x):
    """The barrier opens when the other warps end, and those at it go on from a cycle long past."""
    value = x[cuda.grid(1)]
    if cuda.threadIdx.x >= 128:
        for _ in range(20):
            value = value / 3 + 1
        x[cuda.grid(1)] = value
        return
    cuda.syncthreads()
    for _ in range(20):
        value = value / 7 + 1
    x[cuda.grid(1)] = value


@pytest.mark.filterwarnings("ignore::gpucourse.HazardWarning")
def test_forgetting_past_cycles_changes_no_replay(monkeypatch):
    def modelled(turns_per_pruning):
        monkeypatch.setattr(scheduler, "TURNS_PER_PRUNING", turns_per_pruning)
        model = timeline(trace(half_wait_at_a_barrier)[2, 256](np.ones(512)), blocks_per_sm=1)
        return model.seconds, model.spans

    assert modelled(7) == modelled(10**9)


@pytest.mark.parametrize("shared_cell", [None, *range(9)])
def test_two_owners_of_a_cell_are_found_wherever_the_comparison_is_cut(monkeypatch, shared_cell):
    monkeypatch.setattr(access_log, "COMPARED_AT_ONCE", 4)
    cells = np.arange(9)
    entries = [access_log.LogEntry(None, cells, cells, 0, None, 0)] * 2
    if shared_cell is not None:
        entries = [entries[0], access_log.LogEntry(None, np.array([shared_cell]), np.array([20]), 0, None, 0)]
    assert access_log._has_one_owner_each(entries, access_log.each_thread) == (shared_cell is None)


@pytest.mark.skipif(sys.platform != "linux", reason="it is about Linux's huge pages")
def test_scattered_writes_of_an_estimate_take_little_memory():
    import psutil

    from gpucourse.simt.memory.host_memory import HUGE_PAGE_BYTES, SPARSE_MEMORY

    before = psutil.Process().memory_info().rss
    memory = SPARSE_MEMORY.zeros(64 * HUGE_PAGE_BYTES)
    memory[::HUGE_PAGE_BYTES] = 1
    assert memory.sum() == 64
    assert psutil.Process().memory_info().rss - before < 8 * HUGE_PAGE_BYTES


def test_the_module_of_the_ladder_loads_no_pandas():
    code = "import sys, gpucourse.hardware.matmuls; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
