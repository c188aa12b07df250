"""The values of CUDA's packed and rounding intrinsics, of structured bindings, and of printf."""

import subprocess

import numpy as np
import pytest
from support import tool

from gpucourse import cpp, trace
from gpucourse.simt.packed_integers import PACKED_FUNCTIONS

VALUES = {
    "__dp4a(0x01FF0203, 0x020304FB, 100)": 100 + 2 - 3 + 8 - 15,
    "__dp4a(0x01FF0203u, 0x020304FBu, 100u)": 100 + 2 + 765 + 8 + 753,
    "__dp4a(make_char4(1, -2, 3, 4), make_char4(5, 6, -7, 8), 0)": 5 - 12 - 21 + 32,
    "__dp2a_lo((int)0xFFFF0002, 0x01020304, 0)": 8 - 3,
    "__dp2a_hi(0xFFFF0002u, 0x01020304u, 0u)": 4 + 65535,
    "__funnelshift_l(0x89ABCDEF, 0x01234567, 40)": 0x23456789,
    "__funnelshift_lc(0x89ABCDEF, 0x01234567, 40)": 0x89ABCDEF,
    "__funnelshift_r(0x89ABCDEF, 0x01234567, 8)": 0x6789ABCD,
    "__funnelshift_rc(0x89ABCDEF, 0x01234567, 40)": 0x01234567,
    "__fns(0xAAAAAAAA, 3, 1)": 3,
    "__fns(0xAAAAAAAA, 2, -1)": 1,
    "__fns(0xAAAAAAAA, 2, 0)": 0xFFFFFFFF,
    "__vadd4(0xFF017F80, 0x01010180)": 0x00028000,
    "__vaddss4(0xFF017F80, 0x01010180)": 0x00027F80,
    "__vaddus4(0xFF017F80, 0x01010180)": 0xFF0280FF,
    "__vsubus2(0x00010005, 0x00020003)": 2,
    "__vabsss2(0x8000FFFF)": 0x7FFF0001,
    "__vavgs4(0xFF01, 0xFE02)": 0xFE02,
    "__vcmpgts4(0xFF020304, 0x01010404)": 0x00FF0000,
    "__vsetgtu4(0xFF020304, 0x01010404)": 0x01010000,
    "__vsads4(0xFF020304, 0x01010404)": 4,
    "__vimax3_s32(-5, -2, -9)": -2,
    "__hadd(-3, 0)": -2,
    "__nv_bswap32(0x01020304)": 0x04030201,
    "__double2hiint(__hiloint2double(7, 9))": 7,
    "(float)__float2half_rd(2049.5f)": 2048,
    "(float)__float2half_ru(2048.5f)": 2050,
    "(float)__float2half_rd(-1e-9f)": -(2.0**-24),
    "(float)__int2half_rz(-100000)": -65504,
    "(float)__ll2bfloat16_ru((1ll << 60) + 1)": 2.0**60 + 2.0**53,
    "__half2int_rn((half)2.5f)": 2,
    "__half2short_ru((half)40000.f)": 32767,
    "__hne((half)NAN, (half)1.f) + 2 * __hneu((half)NAN, (half)1.f)": 2,
    "__hlt2_mask(make_half2(1.f, 3.f), make_half2(2.f, 2.f))": 0xFFFF,
    "cuCimagf(cuCmulf({1, 2}, {3, 4}))": 10,
    "norm3d(2, 3, 6)": 7,
    "({ __shared__ int s; __isShared(&s) + 2 * __isGlobal(&s) + 4 * __isGlobal(out); })": 5,
    "({ int2 p{1, 2}; auto [x, y] = p; x = 5; p.x * 100 + x * 10 + y; })": 152,
    "({ int2 p{1, 2}; auto& [x, y] = p; x = 5; y++; p.x * 10 + p.y; })": 53,
    "({ int v[2] = {1, 2}; auto [x, y] = v; x = 5; v[0] * 100 + x * 10 + y; })": 152,
    "({ int2 v[2] = {{1, 2}, {3, 4}}; for (auto& [x, y] : v) x *= y; v[0].x + v[1].x; })": 14,
    '({ const char* s = "abc"; s++; s[1]; })': ord("c"),
}


def values_of(expressions):
    out = np.zeros(len(expressions))
    body = "\n".join(f"out[{index}] = {expression};" for index, expression in enumerate(expressions))
    t = trace(cpp(f"__global__ void k(double* out) {{\n{body}\n}}"))[1, 1](out)
    assert not t.hazards and not t.cautions
    return out.tolist()


def test_values():
    assert dict(zip(VALUES, values_of(VALUES), strict=True)) == VALUES


def test_every_packed_function_takes_each_lanes_own_operands():
    operands = np.random.default_rng(0).integers(0, 2**32, (3, 4), np.uint32)
    operands[1:, 0] = 3

    def calls(*words):
        return [f"__{name}({', '.join(words[: own.operand_count])})" for name, own in PACKED_FUNCTIONS.items()]

    body = "".join(f"out[{k} * 4 + i] = {call};\n" for k, call in enumerate(calls("x[i]", "x[4 + i]", "x[8 + i]")))
    out = np.zeros((len(PACKED_FUNCTIONS), 4))
    cpp(f"__global__ void k(double* out, unsigned* x) {{ int i = threadIdx.x; {body} }}")[1, 4](out, operands)
    for lane in (0, 3):
        assert out[:, lane].tolist() == values_of(calls(*(f"{word}u" for word in operands[:, lane])))


@pytest.mark.exhaustive
def test_dpx_equals_nvidias_code_for_the_host(tmp_path):
    words = np.random.default_rng(1).integers(0, 2**32, (6, 3)) & 0xBFFFBFFF
    calls = [
        f"__{name}({', '.join(f'{word}u' for word in row[: own.operand_count])})"
        for name, own in PACKED_FUNCTIONS.items()
        if name.startswith("vi")
        for row in words
    ]
    prints = "".join(f'printf("%.0f ", (double){call});\n' for call in calls)
    (tmp_path / "dpx.cu").write_text(f"#include <cstdio>\nint main() {{ {prints} }}")
    subprocess.run([tool("nvcc"), "-w", "dpx.cu", "-o", "dpx"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "dpx"], capture_output=True, text=True, check=True).stdout
    assert values_of(calls) == list(map(float, printed.split()))


@pytest.mark.parametrize(
    ("body", "printed"),
    [
        ('printf("%s,", i ? "odd" : "even");', "even,odd,"),
        ('const char* names[] = {"a", "é"}; printf("%-2s|", names[i]);', "a |é |"),
        ('char s[2] = {char(65 + i), 66}; printf("%.2s %.*s,", s, i, s);', "AB ,BB B,"),
        ('printf("%*d|%.*f|", 2 - 5 * i, 7, 1 - 2 * i, 0.5);', " 7|0.5|7  |0.500000|"),
        ('if (i) printf("%hhd %hu %c %#o %a %lld", 200, -1, 321, 8, 1.5, -1ll);', "-56 65535 A 010 0x1.8p+0 -1"),
    ],
)
def test_printf(body, printed, capsys):
    t = trace(cpp(f"__global__ void k() {{ int i = threadIdx.x; {body} }}"))[1, 2]()
    assert (capsys.readouterr().out, t.hazards, t.cautions) == (printed, (), ())


def test_a_loop_that_waits_for_the_clock_ends_with_a_caution():
    kernel = cpp("__global__ void k() { clock_t start = clock(); while (clock() - start < 100000); }")
    with pytest.warns(UserWarning, match="the engine has none"):
        trace(kernel)[1, 32]()
