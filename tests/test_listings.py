"""What each listing's label promises is done here."""

import ctypes
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from support import need, run_cell, tool

from gpucourse import cpp, listings
from gpucourse.hardware import opencl
from gpucourse.listings import LANGUAGES, PARTS, Unavailable, add_with_opencl, listing

A, B = np.random.default_rng(0).normal(size=(2, 301)).astype(np.float32)


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_part_is_marked_and_the_marks_are_hidden(language):
    found = listing(language)
    assert {part for line in found.lines for part in line.parts} == set(PARTS)
    assert ":work" not in found.source
    assert max(len(line.text) for line in found.lines) <= 55  # half the page


def test_numba_is_run():
    out = np.zeros_like(A)
    run_cell(listing("numba").source)["launch"](A, B, out)
    assert np.array_equal(out, A + B)


@pytest.mark.parametrize("language", ["CUDA C++", "HIP", "MUSA"])
def test_the_cpp_kernels_are_run(language):
    out = np.zeros_like(A)
    cpp(listing(language).source)[2, 256](A, B, out, len(out))
    assert np.array_equal(out, A + B)


def test_opencl_is_run():
    try:
        total, _ = add_with_opencl(A, B)
    except Unavailable as reason:
        need(f"OpenCL ({reason})")
    assert np.array_equal(total, A + B)


def test_openacc_is_run(tmp_path):
    (tmp_path / "add.c").write_text(listing("OpenACC").source)
    flags = ["-fopenacc", "-foffload=disable", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run([tool("gcc"), *flags, "add.c", "-o", "add.so"], cwd=tmp_path, check=True)
    out = np.zeros_like(A)
    ctypes.CDLL(str(tmp_path / "add.so")).launch(*(array.ctypes for array in (A, B, out)), A.size)
    assert np.array_equal(out, A + B)


def test_cuda_is_compiled(tmp_path):
    (tmp_path / "add.cu").write_text(listing("CUDA").source)
    subprocess.run([tool("nvcc"), "-c", "-keep", "add.cu"], cwd=tmp_path, check=True)
    assert "add.f32" in (tmp_path / "add.ptx").read_text()


def test_a_driver_that_lists_a_device_but_cannot_build(monkeypatch):
    def build():
        raise RuntimeError("clBuildProgram failed: BUILD_PROGRAM_FAILURE\nand a long log")

    broken = SimpleNamespace(
        Error=RuntimeError,
        get_platforms=lambda: [SimpleNamespace(get_devices=lambda: [SimpleNamespace(name="some CPU")])],
        Context=list,
        CommandQueue=lambda context: SimpleNamespace(context=context),
        Program=lambda context, source: SimpleNamespace(build=build),
    )
    for module in (listings, opencl):
        monkeypatch.setattr(module, "pyopencl", lambda: broken)
    with pytest.raises(Unavailable, match=r"some CPU \(clBuildProgram failed: BUILD_PROGRAM_FAILURE\)"):
        add_with_opencl(A, B)
