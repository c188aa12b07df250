"""We take what nvcc takes, and refuse or caution what it refuses. nvcc_table.txt has the constructs."""

import re
import subprocess

import numpy as np
import pytest
from cpp.nvcc_table import refused_by_nvcc, sections
from support import tool

from gpucourse import KernelError, cpp, trace
from gpucourse.frontends.cpp.parsing import CppSource, TranslationUnit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TABLE = sections()


def rows(section):
    return pytest.mark.parametrize("construct", TABLE[section], ids=lambda construct: " ".join(construct).strip())


def objections(source):
    t = trace(cpp(source, "k"))[1, 32, 0, 256](np.ones(64, np.float32), 1)
    return [caution for caution in t.cautions if caution.code == "on-line"]


@rows("taken")
def test_what_nvcc_takes_runs(construct):
    assert not objections(construct.source)


@rows("refused")
def test_what_nvcc_refuses_is_refused_or_cautioned(construct):
    try:
        said = objections(construct.source)
    except KernelError as refusal:
        said = [refusal]
    assert said


@rows("taken, and refused here by name")
def test_what_the_engine_lacks_is_named(construct):
    with pytest.raises(KernelError, match="The warp engine does not run [^`]"):
        objections(construct.source)


@rows("taken as an extension, and refused here with a cure")
def test_what_only_nvcc_allows_gets_a_cure(construct):
    with pytest.raises(KernelError, match=r"\^\n[A-Z`]"):
        objections(construct.source)


@pytest.mark.exhaustive
def test_the_table_has_nvccs_verdicts(tmp_path):
    everything = [construct for constructs in TABLE.values() for construct in constructs]
    assert set(refused_by_nvcc(everything, tmp_path)) == set(TABLE["refused"])


@pytest.mark.parametrize("architecture", [610, 800])
@pytest.mark.parametrize("warp_size", [32, 64])
def test_our_headers_have_no_errors(architecture, warp_size):
    assert not list(map(str, TranslationUnit(CppSource(""), architecture, warp_size).errors))


@pytest.mark.parametrize("start", ["#include <hip/hip_runtime.h>", "#include <musa_runtime.h>"])
def test_other_vendors_have_their_own_rules(start):
    body = "__shared__ float s[warpSize]; s[threadIdx.x] = __shfl_down(*a, 0);"
    assert not objections(f"{start}\n__global__ void k(float* a, int n) {{ {body} }}")


# The type, the type that it comes from, nvcc's instruction, a value, and what that gives once it is cut to size.
NARROW_CASTS = [
    ("short", "float", "s32.f32", 70000, 4464),
    ("short", "double", "s32.f64", 1e10, -1),
    ("unsigned short", "float", "u32.f32", -5, 0),
    ("unsigned short", "float", "u32.f32", 70000, 4464),
    ("signed char", "float", "s32.f32", 40000, 64),
    ("unsigned char", "float", "u32.f32", 70000, 112),
    ("short", "half", "s16.f16", 40000, 32767),
    ("signed char", "half", "s8.f16", -200, -128),
    ("unsigned char", "half", "u8.f16", 300, 255),
]


@pytest.mark.parametrize(("to", "source", "instruction", "value", "expected"), NARROW_CASTS)
def test_a_cast_to_a_narrow_integer(to, source, instruction, value, expected):
    out = np.zeros(2, np.int32)
    body = f"out[0] = ({to})({source})x; out[1] = ({to})({source}){float(value)};"
    cpp(f"__global__ void k(int* out, double x) {{ {body} }}")[1, 1](out, value)
    assert out.tolist() == [expected, expected]


@pytest.mark.exhaustive
def test_those_are_nvccs_instructions(tmp_path):
    kernels = [
        f"__global__ void k{index}({to}* out, {source}* x) {{ *out = ({to})*x; }}"
        for index, (to, source, *_) in enumerate(NARROW_CASTS)
    ]
    (tmp_path / "casts.cu").write_text("\n".join(["#include <cuda_fp16.h>", *kernels]))
    subprocess.run([tool("nvcc"), "-ptx", "-arch=sm_80", "casts.cu"], cwd=tmp_path, check=True)
    found = re.findall(r"cvt\.rzi\.(\S+)", (tmp_path / "casts.ptx").read_text())
    assert found == [instruction for _, _, instruction, *_ in NARROW_CASTS]
