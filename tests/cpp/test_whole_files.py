"""Habits of real programs: host code around the kernel, and arithmetic on addresses."""

import warnings

import numpy as np
import pytest

from gpucourse import KernelError, cpp, trace
from gpucourse.frontends.cpp.parsing import TranslationUnit

LANES = np.arange(32)


@pytest.mark.parametrize("host_first", [False, True])
def test_a_host_function_may_share_its_kernels_name(host_first):
    parts = ["__global__ void fill(int* a) { a[threadIdx.x] = 7; }", "void fill(int* a, int blocks) { launch(a); }"]
    a = np.zeros(32, np.int32)
    trace(cpp("\n".join(parts[::-1] if host_first else parts), "fill"))[1, 32](a)
    assert (a == 7).all()


def test_two_kernels_of_one_name_are_still_ambiguous():
    with pytest.raises(KernelError, match="has overloads"):
        cpp("__global__ void fill(int* a) {}\n__global__ void fill(float* a) {}", "fill")


def test_each_error_in_host_code_is_looked_into_once(monkeypatch):
    seen, look = [], TranslationUnit._names_invalidated_by
    monkeypatch.setattr(
        TranslationUnit, "_names_invalidated_by", lambda unit, error: seen.append(error) or look(unit, error)
    )
    source = """__device__ int one() { return 1; }
    __global__ void k(int* a) { *a = one() + one() + one(); }
    int main() { unknown(); also_unknown(); }"""
    trace(cpp(source))[1, 1](np.zeros(1, np.int32))
    assert len(seen) == 2


def addressed(body):
    source = f"__global__ void k(int* a, int* b, int* out, size_t n) {{ int i = threadIdx.x; {body} }}"
    a, out = np.arange(32, dtype=np.int32), np.zeros(32, np.int32)
    with warnings.catch_warnings(action="ignore"):
        return trace(cpp(source))[1, 32](a, a + 100, out, 1 << 50), out


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("out[i] = *(int*)((uintptr_t)(a + i) & ~uintptr_t(15));", LANES // 4 * 4),
        ("size_t at = i % 2 ? (size_t)a : (size_t)b; out[i] = *reinterpret_cast<int*>(at + 4);", 101 - LANES % 2 * 100),
        (
            "size_t at = (size_t)a; for (int k = 0; k < 2; k++) { out[i] += ((int*)at)[i]; at = (size_t)b; }",
            2 * LANES + 100,
        ),
        ("__shared__ int s[32]; s[i] = -i; out[i] = *(int*)((size_t)s + 4 * i) + *(int*)(size_t)b;", 100 - LANES),
        (
            "__shared__ char odd[3], bytes[200]; odd[0] = 0; int* p = (int*)(((size_t)bytes + 15) / 16 * 16);"
            "p[i] = i; out[i] = p[i];",
            LANES,
        ),
    ],
)
def test_an_address_may_be_worked_on_as_a_number(body, expected):
    t, out = addressed(body)
    assert not t.hazards
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("address", "words"),
    [("(size_t)a + 128", "element 32 of `a`"), ("(size_t)a + n", "into no array"), ("(unsigned)(size_t)a", "null")],
)
def test_a_spoilt_address_is_a_hazard(address, words):
    [hazard] = addressed(f"out[i] = *(int*)({address});")[0].hazards
    assert hazard.kind == "out-of-bounds"
    assert words in hazard.message


def test_a_pointer_from_any_other_number_is_refused():
    with pytest.raises(KernelError, match="never was a pointer"):
        addressed("out[i] = *(int*)n;")
