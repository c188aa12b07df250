"""A plain launch with a GPU, against a stand-in for the driver whose device memory is host memory."""

import ctypes
from enum import IntEnum
from types import SimpleNamespace

import numpy as np
import pytest

from gpucourse import KernelError, cpp
from gpucourse.frontends.cpp.device_code import device_code
from gpucourse.frontends.cpp.nvrtc import Binary
from gpucourse.runtime import cpp_kernels, gpu_launches
from gpucourse.runtime.backend import Backend, ImportedTooEarly

Result = IntEnum("Result", {"CUDA_SUCCESS": 0, "CUDA_ERROR_LAUNCH_FAILED": 719})
OK = Result.CUDA_SUCCESS
SCALE = "__global__ void scale(const float* a, float* out, float by) { out[threadIdx.x] = by * a[threadIdx.x]; }"


def at(address, dtype, count=1):
    return np.frombuffer((ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(int(address)), dtype)


class Driver:
    """`kernel` stands for the GPU's work. It is given the address of each parameter."""

    CUfunction_attribute = SimpleNamespace(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES=8)

    def __init__(self):
        self.memory, self.compiled, self.attributes = {}, [], {}
        self.variable = np.zeros(4, np.float32)

    def compile(self, unit, name, capability, variables):
        self.compiled.append((name, capability))
        return Binary(b"", "", "", "", {own: own.encode() for own in (name, *variables)})

    def cuModuleLoadData(self, cubin):
        return OK, "module"

    def cuModuleGetFunction(self, module, name):
        return OK, name

    def cuModuleGetGlobal(self, module, name):
        assert name == b"filters::mask"
        return OK, self.variable.ctypes.data, self.variable.nbytes

    def cuMemAlloc(self, size):
        block = np.full(size, 0xFF, np.uint8)
        self.memory[block.ctypes.data] = block
        return OK, block.ctypes.data

    def cuMemFree(self, address):
        del self.memory[address]

    def cuMemcpyHtoD(self, target, source, size):
        ctypes.memmove(target, source, size)
        return (OK,)

    cuMemcpyDtoH = cuMemcpyHtoD

    def cuFuncSetAttribute(self, function, attribute, value):
        self.attributes[attribute] = value
        return (OK,)

    def cuCtxSynchronize(self):
        return (OK,)

    def cuLaunchKernel(self, function, *rest):
        *self.sizes, stream, table, extra = rest
        return (self.kernel(*at(table, np.uintp, self.kernel.__code__.co_argcount)) or OK,)


@pytest.fixture
def driver(monkeypatch):
    driver = Driver()
    monkeypatch.setattr(cpp_kernels, "which_backend", lambda: Backend("gpu", "a stand-in"))
    monkeypatch.setattr(cpp_kernels, "compile_cpp", driver.compile)
    monkeypatch.setattr(gpu_launches, "current_context", lambda: ("context", (8, 6)))
    monkeypatch.setattr(gpu_launches, "nvidia", lambda module: driver)
    return driver


def pointer(parameter):
    return at(parameter, np.uintp)[0]


def test_arrays_go_there_and_back_and_the_kernel_is_compiled_once(driver):
    def scale(a, out, by):
        assert {pointer(a), pointer(out)} == set(driver.memory)
        at(pointer(out), "f4", 4)[:] = at(by, "f4") * at(pointer(a), "f4", 4)

    driver.kernel, kernel, out = scale, cpp(SCALE), np.zeros(4, np.float32)
    for by in (2, 3):
        kernel[(5, 6), 4, 0, 60_000](np.arange(4, dtype=np.float32), out, by)
    assert out.tolist() == [0, 3, 6, 9]
    assert driver.sizes == [5, 6, 1, 4, 1, 1, 60_000] and driver.attributes == {8: 60_000}
    assert driver.compiled == [("scale", (8, 6))] and not driver.memory


def test_views_that_overlap_still_do_and_a_device_array_is_not_copied(driver):
    seen, a = [], np.zeros(8, np.float32)
    driver.kernel = lambda a, out: seen.append((pointer(a), pointer(out)))
    cpp(SCALE)[1, 4](a[:6], a[2:], 1)
    interface = {"data": (4096, False)}
    on_gpu = SimpleNamespace(dtype=a.dtype, shape=a.shape, strides=a.strides, __cuda_array_interface__=interface)
    cpp(SCALE)[1, 4](on_gpu, None, 1)
    assert seen[0][1] - seen[0][0] == 8 and seen[1] == (4096, 0)


def test_a_struct_has_cs_layout_and_a_symbol_is_set(driver):
    source = """struct P { char tag; double weight; short pair[2]; int* data; };
    namespace filters { __constant__ float mask[4]; }
    __global__ void k(P p) { *p.data = filters::mask[0]; }"""

    def k(p):
        [own] = at(p, np.dtype([("tag", "i1"), ("weight", "f8"), ("pair", "i2", 2), ("data", "u8")], align=True))
        at(own["data"], "i4", 4)[:] = own["tag"], own["weight"], own["pair"][1], driver.variable[1]

    driver.kernel, data = k, np.zeros(4, np.int32)
    cpp(source, symbols={"mask": np.float32([5, 6])})[1, 1]((1, 2.0, (3, 4), data))
    assert data.tolist() == [1, 2, 4, 6]


def test_a_failure_names_the_call_and_frees_the_memory(driver):
    driver.kernel = lambda: Result.CUDA_ERROR_LAUNCH_FAILED
    with pytest.raises(KernelError, match="cuLaunchKernel with CUDA_ERROR_LAUNCH_FAILED"):
        cpp(SCALE)[1, 4](*np.ones((2, 4), np.float32), 1)
    with pytest.raises(KernelError, match="float64"):
        cpp(SCALE)[1, 4](*np.ones((2, 4)), 1)
    assert not driver.memory


def test_it_runs_on_the_engine_if_numba_was_imported_too_early(monkeypatch):
    def too_early():
        raise ImportedTooEarly

    monkeypatch.setattr(cpp_kernels, "which_backend", too_early)
    cpp(SCALE)[1, 1](a := np.ones(1, np.float32), a, 3)
    assert a[0] == 3


def test_the_compiler_gets_only_what_the_kernel_needs_on_its_own_lines():
    lines = [
        "#include <vector>",
        "__device__ int unused() { return missing(); }",
        "__device__ int used() { return 1; }",
        "#define CALL used()",
        "int main() { std::vector<int> v; }",
        "__global__ void k(int* a) { *a = CALL; }",
    ]
    kept = device_code(cpp("\n".join(lines)).unit((8, 0)), ["k"]).text.decode()
    assert [line.strip() for line in kept.split("\n")] == ["", "", lines[2], lines[3], "", lines[5]]
