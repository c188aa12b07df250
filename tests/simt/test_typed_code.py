"""Typed code is plain data: it names exact opcodes, and one table says how each runs."""

import math
import pickle
from enum import Enum

import numpy as np
import pytest

from gpucourse import cpp, cuda, trace
from gpucourse.simt.ir.classification import CLASSIFICATIONS
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.lowering import assembly
from gpucourse.simt.semantics.table import SEMANTICS


def reachable(root):
    """Every object that the typed code holds."""
    seen, pending = {}, [root]
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list | tuple | set | frozenset):
            pending += value
        elif not isinstance(value, Enum | type):
            pending += getattr(value, "__dict__", {}).values()
    return list(seen.values())


def is_code(value):
    """A message's code and the class of an exception can be called, but stand in the tree only as names."""
    is_a_name = isinstance(value, Enum) or (isinstance(value, type) and issubclass(value, BaseException))
    return callable(value) and not is_a_name


@pytest.fixture
def typed_code(monkeypatch):
    """The trees that the front ends hand on to be lowered."""
    trees, flattener = [], assembly.Flattener
    monkeypatch.setattr(assembly, "Flattener", lambda kernel: trees.append(kernel) or flattener(kernel))
    return trees


def numba_arithmetic():
    @cuda.jit(device=True)
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    @cuda.jit
    def kernel(a):
        i = cuda.grid(1)
        x = np.float32(a[i])
        a[i] = math.sin(x) + np.hypot(x, x) - cuda.libdevice.erff(x) / 2 + abs(complex(x, 1)) + round(x, 2)
        a[i] += (i // 3 % 2 << 1) + cuda.popc(i) + min(i, 3) + factorial(i % 4) + cuda.fp16.hsin(np.float16(x))
        assert i < 32
        if i == 99:
            print("lane", i, x)
            raise ValueError("too far")

    trace(kernel)[1, 32](np.ones(32))
    return {Opcode.SUBTRACT, Opcode.FLOORED_QUOTIENT, Opcode.CALL_MATH, Opcode.CALL_UFUNC, Opcode.PRINT, Opcode.RAISE}


def numba_arrays():
    @cuda.jit
    def kernel(a, records):
        rows = a.reshape(4, -1).T
        for k, value in enumerate(rows[0]):
            records[k].x = value + a.view(np.int32)[k] + a[None, :].shape[1]
        best = None
        if records.x[0] > -1:
            best = a.size
        a[:2] = best

    trace(kernel)[1, 1](np.ones(32), np.zeros(4, [("x", np.float64), ("y", np.int32)]))
    return {Opcode.RESHAPE, Opcode.TRANSPOSE, Opcode.ADDRESS_IN_RECORD, Opcode.REFUSE, Opcode.REPORT_NO_VALUE}


def numba_warps():
    @cuda.jit
    def kernel(a):
        tile = cuda.shared.array(0, np.float64)
        tile[cuda.threadIdx.x] = cuda.shfl_down_sync(-1, a[cuda.laneid], 1)
        count = cuda.syncthreads_count(cuda.ballot_sync(-1, True))
        cuda.atomic.max(a, 0, tile[0] + count)

    trace(kernel)[1, 32, 0, 256](np.ones(32))
    return {Opcode.SHUFFLE_DOWN, Opcode.BARRIER_COUNT, Opcode.BALLOT, Opcode.ATOMIC_MAX}


def cpp_arithmetic():
    kernel = cpp("""
        __global__ void kernel(float *a, unsigned n, unsigned step) {
            int i = threadIdx.x;
            float4 four = reinterpret_cast<float4 *>(a)[i % 8];
            __syncthreads();
            for (unsigned k = 0; k < n; k += step) four.x += expf(four.y) + i / 3;
            switch (i) { case 99: printf("%s %d\\n", "lane", i); break; default: assert(i < 32); }
            atomicAdd(a, __shfl_xor_sync(~0u, four.x, 1, 8) + __reduce_add_sync(~0u, i));
        }""")
    trace(kernel)[1, 32](np.ones(32, np.float32), 4, 1)
    return {Opcode.TRUNCATED_QUOTIENT, Opcode.EXTRACT_BYTES, Opcode.COUNTER_FITS, Opcode.PRINTF, Opcode.REDUCE_ADD}


def cpp_tensor_cores():
    kernel = cpp("""
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void kernel(const half *a, float *c) {
            fragment<matrix_a, 16, 16, 16, half, row_major> left;
            fragment<matrix_b, 16, 16, 16, half, col_major> right;
            fragment<accumulator, 16, 16, 16, float> sums;
            fill_fragment(sums, 0.0f);
            load_matrix_sync(left, a, 16);
            load_matrix_sync(right, a, 16);
            mma_sync(sums, left, right, sums);
            store_matrix_sync(c, sums, 16, mem_row_major);
        }""")
    trace(kernel)[1, 32](np.ones(256, np.float16), np.zeros(256, np.float32))
    return {Opcode.CHECK_TILE, Opcode.TILE_COORDINATE, Opcode.MMA}


@pytest.mark.parametrize("launch", [numba_arithmetic, numba_arrays, numba_warps, cpp_arithmetic, cpp_tensor_cores])
def test_typed_code_holds_no_code_and_survives_pickling(launch, typed_code):
    expected = launch()
    tree = typed_code[0]
    held = reachable(tree)
    assert expected <= {value for value in held if isinstance(value, Opcode)}
    assert [value for value in held if is_code(value)] == []
    copy = pickle.loads(pickle.dumps(tree))
    assert assembly.assemble(copy, frozenset()).python == assembly.assemble(tree, frozenset()).python


def test_the_walk_finds_a_function_among_the_attributes(typed_code):
    numba_warps()
    node = next(value for value in reachable(typed_code[0]) if getattr(value, "opcode", None) is Opcode.BALLOT)
    node.attributes = (np.add,)
    assert [value for value in reachable(typed_code[0]) if is_code(value)] == [np.add]


def test_every_opcode_has_an_entry_in_the_table():
    assert list(SEMANTICS) == list(Opcode)


def test_an_opcode_is_exact_where_its_class_is_not():
    seven, two = np.int32(-7), np.int32(2)
    assert CLASSIFICATIONS[Opcode.FLOORED_QUOTIENT].kind is CLASSIFICATIONS[Opcode.TRUNCATED_QUOTIENT].kind
    assert SEMANTICS[Opcode.FLOORED_QUOTIENT](seven, two) == -4
    assert SEMANTICS[Opcode.TRUNCATED_QUOTIENT](seven, two) == -3
