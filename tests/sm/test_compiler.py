"""These need the `compiler` extra. CI runs them in a second environment that has it."""

import re
from importlib.util import find_spec

import nbformat
import numpy as np
import pytest
from support import kernel_of, run_cell

from gpucourse import KernelError, cpp, occupancy, timeline, trace
from gpucourse.course.workbook import lessons
from gpucourse.frontends.cpp.nvrtc import compile_cpp
from gpucourse.hardware import table
from gpucourse.sm import compile_report

HAS_COMPILER = find_spec("numba_cuda") is not None
needs_compiler = pytest.mark.skipif(not HAS_COMPILER, reason="the compiler extra is not installed")


@pytest.mark.skipif(HAS_COMPILER, reason="the compiler extra is installed")
def test_without_the_extra_it_says_how_to_install_it():
    with pytest.raises(ImportError, match=r"`compiler` extra.*pip install \"numba-cuda"):
        compile_report(trace(kernel_of("", "pass"))[1, 1]())


def test_a_capability_that_is_too_old():
    with pytest.raises(ValueError, match="7.5 and later"):
        compile_report(trace(kernel_of("", "pass"))[1, 1](), "V100")


@needs_compiler
def test_the_recorded_figures_are_the_compilers_for_the_lessons_own_kernel():
    lesson = nbformat.reads(next(p for p in lessons() if p.name.startswith("10")).read_text(encoding="utf-8"), 4)
    source = next(cell.source for cell in lesson.cells if "def centre" in cell.source)
    t = run_cell(source, trace=trace, timeline=timeline)["t"]
    for row in table("compiled_kernels").itertuples():
        report = compile_report(t, row.capability, None if row.max_registers == 255 else row.max_registers)
        tolerance = (
            0 if row.source.endswith(report.compiler) else 0.25
        )  # another release allocates a little differently
        assert report.registers == pytest.approx(row.registers, rel=tolerance)
        assert report.spill_bytes == pytest.approx(row.spill_bytes, abs=200 * tolerance, rel=tolerance)


@needs_compiler
def test_a_kernel_with_device_functions_closures_tuples_and_bare_imports():
    kernel = run_cell("""
        from numba.cuda import grid

        def make(factor):
            @cuda.jit(device=True)
            def scaled(x):
                return x * factor

            @cuda.jit
            def kernel(a, pair):
                tile = cuda.shared.array(64, float32)
                tile[grid(1)] = scaled(a[grid(1), 0])
                cuda.syncthreads()
                a[grid(1), 0] = tile[63 - grid(1)] + pair[1]
            return kernel
    """)["make"](0.3)
    report = compile_report(trace(kernel)[1, 64](np.ones((64, 2), np.float32, order="F"), (1, 2.0)), "H100")
    assert re.search(r"\.target sm_90", report.ptx) and "f64" in report.ptx
    assert (report.shared, report.spill_bytes) == (256, 0)
    assert occupancy(report.capability, 64, report.registers, report.shared).fraction == 1


@needs_compiler
def test_the_kernels_own_options_are_used():
    source = """
        @cuda.jit(OPTIONS)
        def kernel(a, b):
            own = cuda.local.array(48, float32)
            total = float32(0)
            for k in range(48):
                own[k] = a[k, cuda.grid(1)]
                total += own[k]
            for k in range(48):
                b[k, cuda.grid(1)] = own[k] - float32(1) / total
    """
    plain, capped = (
        compile_report(trace(run_cell(source.replace("OPTIONS", options))["kernel"])[1, 1](*np.ones((2, 48, 1), "f4")))
        for options in ("", "max_registers=32, fastmath=True")
    )
    assert plain.registers > 32 >= capped.registers and capped.spill_bytes
    assert "approx" not in plain.ptx and "approx" in capped.ptx


@pytest.mark.skipif(HAS_COMPILER, reason="the compiler extra is installed")
def test_cpp_too_says_how_to_install_it():
    with pytest.raises(ImportError, match="`compiler` extra"):
        compile_report(trace(cpp("__global__ void k() {}"))[1, 1]())


@needs_compiler
def test_a_whole_cpp_file_with_its_header_macros_and_template(tmp_path):
    (tmp_path / "sum.cuh").write_text("""#pragma once
        #include <vector>
        inline std::vector<float> on_the_host() { return {}; }
        template <int N> __device__ float sum(const float* own) {
            float total = 0;
            #pragma unroll
            for (int k = 0; k < N; k++) total += own[k];
            return total;
        }""")
    (tmp_path / "k.cu").write_text("""#include "sum.cuh"
        template <int N> __global__ void centre(const float* a, float* b) {
            __shared__ float tile[TILE];
            float own[N];
            for (int k = 0; k < N; k++) own[k] = a[k + threadIdx.x];
            tile[threadIdx.x] = sum<N>(own);
            __syncthreads();
            for (int k = 0; k < N; k++) b[k + threadIdx.x] = own[k] - tile[0];
        }
        int main() { centre<48><<<1, 1>>>(on_the_host().data(), nullptr); }""")
    t = trace(cpp(tmp_path / "k.cu", "centre<48>", defines={"TILE": 64}))[1, 1](*np.ones((2, 48), "f4"))
    plain, capped = compile_report(t, "H100"), compile_report(t, max_registers=32)
    assert ".target sm_90" in plain.ptx and (plain.shared, plain.spill_bytes) == (256, 0)
    assert plain.registers > 48 and capped.registers <= 32 and capped.spill_bytes


@needs_compiler
def test_cpp_gets_the_headers_that_the_engine_does_not_ask_for():
    kernel = cpp("""namespace filters { __constant__ float mask[2]; }
    __global__ void k(half* h, __nv_bfloat16* b, float* a, uint64_t n) {
        nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile;
        nvcuda::wmma::fill_fragment(tile, -INFINITY);
        nvcuda::wmma::store_matrix_sync(a, tile, 16, nvcuda::wmma::mem_row_major);
        cooperative_groups::this_thread_block().sync();
        h[hipThreadIdx_x] = __float2half(std::max(a[n], filters::mask[0]));
        b[0] = __float2bfloat16(n ? FLT_MAX : NAN);
    }""")
    binary = compile_cpp(kernel.unit((8, 0)), "k", (8, 0), ["filters::mask"])
    assert "wmma.store" in binary.ptx and "0fFF800000" in binary.ptx and binary.cubin.startswith(b"\x7fELF")
    assert len(binary.lowered) == 2 and all(name in binary.cubin for name in binary.lowered.values())


@needs_compiler
def test_what_nvrtc_refuses_is_on_the_files_own_line():
    kernel = cpp("int main() {}\n\n__global__ void k(int* a) { *a = __reduce_add_sync(~0u, *a); }")
    with pytest.raises(KernelError, match=r"kernel.cu\(3\).*__reduce_add_sync"):
        compile_cpp(kernel.unit((7, 5)), "k", (7, 5))
