import re
import subprocess

import pytest
from support import run_python

from gpucourse.runtime import backend

no_driver = pytest.mark.skipif(backend.load_driver() is not None, reason="this machine has an NVIDIA driver")
LAUNCH = """
    import numpy as np
    @cuda.jit
    def mark(out):
        out[cuda.grid(1)] = 7
    out = np.zeros(2)
    mark[1, 2](out)
    print(out.tolist(), which_backend())
"""


@no_driver
@pytest.mark.parametrize("before", ["pass", "import numba"])
def test_with_no_driver_the_simulator_runs_and_says_why(before):
    done = run_python(f"\n    {before}\n    from gpucourse import cuda, which_backend{LAUNCH}")
    assert done.stdout == "[7.0, 7.0] Kernels run on numba's simulator: this machine has no NVIDIA driver.\n"
    assert done.stderr == ""


@no_driver
def test_a_driver_that_cannot_launch_falls_back_with_one_line():
    done = run_python(f"""
    import gpucourse.runtime.backend
    gpucourse.runtime.backend.load_driver = object
    from gpucourse import cuda, which_backend{LAUNCH}""")
    assert done.stdout.startswith("[7.0, 7.0]")
    assert len(done.stderr.splitlines()) == 1
    assert "could not launch a test kernel" in done.stderr
    assert "driver" in done.stderr.partition("(")[2]


def test_a_driver_that_launches_is_used(monkeypatch):
    monkeypatch.setattr(backend, "load_driver", object)
    monkeypatch.setattr(backend, "PROBE", "print('Tesla T4')")
    monkeypatch.delenv("NUMBA_ENABLE_CUDASIM")
    assert backend._decide("auto") == backend.Backend("gpu", "a test kernel ran on Tesla T4")


def test_a_driver_that_hangs_falls_back(monkeypatch):
    def hang(*arguments, **options):
        raise subprocess.TimeoutExpired("probe", 1)

    monkeypatch.setattr(subprocess, "run", hang)
    assert backend._try_a_launch().name == "simulator"


@no_driver
def test_asking_for_a_missing_gpu_is_an_error():
    assert "no NVIDIA driver. Unset it" in run_python("from gpucourse import cuda", GPUCOURSE_BACKEND=" GPU ").stderr


def test_an_unknown_backend_lists_the_known_ones():
    assert "Choose from: auto, gpu, simulator" in run_python("from gpucourse import cuda", GPUCOURSE_BACKEND="x").stderr


def test_importing_numba_cuda_too_early_says_what_to_do():
    done = run_python("from numba import cuda\nfrom gpucourse import cuda", GPUCOURSE_BACKEND="simulator")
    assert "`from gpucourse import cuda`, then restart" in done.stderr


def test_the_engine_works_even_after_an_early_import(tmp_path):
    (tmp_path / "early.py").write_text("from numba import cuda\n@cuda.jit\ndef mark(out):\n    out[cuda.grid(1)] = 7\n")
    done = run_python(
        "import early, numpy\nfrom gpucourse import trace\nout = numpy.zeros(2)\ntrace(early.mark)[1, 2](out)\nprint(out)",
        PYTHONPATH=str(tmp_path),
    )
    assert done.stdout == "[7. 7.]\n", done.stderr


def test_tables_and_collectives_never_import_numba():
    done = run_python("""
        import sys
        from gpucourse import check, gpu, show
        from gpucourse.collectives import schedule
        gpu("T4"), show(schedule("allreduce", "ring", 3)), check("14-ring-time", max)
        print("numba" in sys.modules)
    """)
    assert done.stdout == "False\n", done.stderr


EXISTING_TEST = """
import numpy as np
import pytest
from numba import cuda

@cuda.jit
def swap_neighbours(out):
    out[cuda.grid(1)] = cuda.shfl_xor_sync(-1, cuda.laneid, 1)

def test_it():
    out = cuda.device_array(32)
    assert swap_neighbours[1, 32](out) is None
    assert out.copy_to_host()[:4].tolist() == [1, 0, 3, 2]
    with pytest.warns(UserWarning, match="out-of-bounds"):
        swap_neighbours[2, 32](out)
"""


def test_the_warp_backend_runs_an_existing_test_suite_unchanged(tmp_path):
    (tmp_path / "test_existing.py").write_text(EXISTING_TEST)
    done = run_python(f"import os, pytest\nos.chdir({str(tmp_path)!r})\npytest.main(['-q'])", GPUCOURSE_BACKEND="warp")
    assert "1 passed" in done.stdout, done.stdout + done.stderr


def test_the_environment_sets_the_limits_of_plain_launches_on_the_engine(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"import gpucourse\n{EXISTING_TEST}\nswap_neighbours[2, 32](np.zeros(64))")
    for limit, message in [("32", "set GPUCOURSE_MAX_THREADS"), ("many", "must be a whole number"), (" 64", "")]:
        code = f"import runpy\nrunpy.run_path({str(script)!r})"
        done = run_python(code, GPUCOURSE_BACKEND="warp", GPUCOURSE_MAX_THREADS=limit)
        assert message in done.stderr and done.returncode == bool(message), done.stderr


@pytest.mark.parametrize(
    ("complaint", "expected"),
    [
        (
            "NvvmSupportError: libNVVM cannot be found. " + "x" * 300 + " the end",
            "no CUDA toolkit.*`compiler` extra.*the end",
        ),
        ("LinkerError: [222] CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "driver 580 or later"),
    ],
)
def test_a_launch_that_fails_is_blamed_on_the_right_part(complaint, expected):
    assert re.search(expected, backend.why_no_launch(f"Traceback (most recent call last):\n  File x\n{complaint}", 1))
