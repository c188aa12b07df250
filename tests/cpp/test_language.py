"""Each piece of C++ runs in 64 threads, and what it leaves in `r` is compared with a formula of the thread's number."""

import ml_dtypes
import numpy as np
import pytest

from gpucourse import cpp, trace

I = np.arange(64)  # noqa: E741
LANE, FIRST = I % 32, I // 32 * 32
X = np.arange(256, dtype=np.float32)


def run(body, before=""):
    source = f"""{before}
    __global__ void k(const float* __restrict__ x, double* out, int n) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        double r = 0;
        {body}
        out[i] = r;
    }}"""
    out = np.zeros(64)
    t = trace(cpp(source))[1, 64, 0, 256](X, out, 5)
    assert not t.hazards
    return out


CG = "namespace cg = cooperative_groups;"
TILE = "auto block = cg::this_thread_block(); auto tile = cg::tiled_partition<{}>(block);"
CASES = {
    "division truncates": ("r = (i - 9) / 4 * 10 + (i - 9) % 4;", "", np.trunc((I - 9) / 4) * 10 + np.fmod(I - 9, 4)),
    "unsigned wraps": ("r = threadIdx.x - 1;", "", (I - 1) % 2**32),
    "signed meets unsigned": ("r = -1 < threadIdx.x;", "", 0),
    "small types are promoted": ("unsigned char c = 250; c += i; r = c + c;", "", (250 + I) % 256 * 2),
    "float literals": ("r = 0.1f * i;", "", np.float32(0.1) * X[:64]),
    "double literals": ("r = 0.1 * x[i];", "", 0.1 * I),
    "compound in the wider type": ("int a = i; a *= 1.5; r = a;", "", np.trunc(I * 1.5)),
    "increments": ("int a = i, b = a++, c = --a; float f = 0.5f; f++; r = b + c + f;", "", 2 * I + 1.5),
    "short circuits": ("int a = 0; if (i < 3 && ++a || i == 9) a += 2; r = a;", "", np.where(I < 3, 3, 2 * (I == 9))),
    "conditional guards a load": ("r = i < 8 ? x[i * 32] : -1;", "", np.where(I < 8, I * 32, -1)),
    "for": ("for (int k = i; k < 70; k += n) r += 1;", "", np.ceil((70 - I) / 5)),
    "for down": ("for (int k = i; k >= 0; k -= 2) r += k;", "", [sum(range(i, -1, -2)) for i in I]),
    "for whose body steps": ("for (int k = 0; k < i; k++) { k++; r++; }", "", (I + 1) // 2),
    "for whose bound moves": ("int m = i; for (int k = 0; k < m; k++) { m--; r++; }", "", (I + 1) // 2),
    "for with parts missing": ("int k = 0; for (;;) if (++k > i) break; for (; k < 9;) k++; for (;; k++) if (k % 2) break; r = k;", "", np.maximum(I + 1, 9) | 1),
    "for in a macro": ("int k = 0; UPTO(k, i) r += 2;", "#define UPTO(v, n) for (; v < n; v++)", 2 * I),
    "continue runs the update": ("for (int k = 1; k < 64; k *= 2) { if (i & k) continue; r += k; }", "", 63 - I),
    "do": ("int k = i; do { r++; if (k == 4) continue; } while ((k /= 2) > 0);", "", [max(1, int(i).bit_length()) for i in I]),
    "range for": ("int a[] = {1, 2, i}; for (int& v : a) v *= 2; for (auto v : a) r += v;", "", 6 + 2 * I),
    "unroll": ("\n#pragma unroll\nfor (int k = 0; k < 4; ++k) r += k;", "", 6),
    "switch": ("switch (i % 5) { case 0: r += 1; case 1: case 2: r += 10; break; default: r = 7; case 4: r += 100; }", "", np.array([11, 10, 10, 107, 100])[I % 5]),
    "continue in a switch": ("for (int k = 0; k < 3; k++) { switch (k + i) { case 1: continue; } r++; }", "", 3 - (I < 2)),
    "if with a declaration": ("if (int a = i % 3) r = a; if (int b = i; b > 60) r = b;", "", np.where(I > 60, I, I % 3)),
    "pointer arithmetic": ("const float *p = x + 10, *q = &p[i]; q += 3; --q; r = *q++ + (q - p) + (q > p);", "", 2 * I + 16),
    "pointers swap": ("float a[1] = {1}, b[1] = {2}, *p = a, *q = b; for (int k = 0; k < i; k++) cuda::std::swap(p, q); r = *p;", "", 1 + I % 2),
    "a pointer into either space": ("__shared__ float s[64]; s[i] = -i; const float* p = i % 2 ? s : x; r = p[i];", "", np.where(I % 2, -I, I)),
    "an array of pointers": ("const float* p[2] = {x, x + 100}; r = p[i % 2][i];", "", I + I % 2 * 100),
    "null": ("const float* p = nullptr; if (i > 3) p = x; r = p ? p[i] : -1; r += p == NULL;", "", np.where(I > 3, I, 0)),
    "an unsigned index that wraps back": ("unsigned back = -1; r = (x + 1)[threadIdx.x + 1 + back];", "", I + 1),
    "references": ("int a = i, b = 1; exchange(a, b); int& c = a; c += 5; r = a * 100 + b;", "__device__ void exchange(int& p, int& q) { int t = p; p = q; q = t; }", 600 + I),
    "a reference stays put": ("int a[2] = {0, 0}, k = 0; int& c = a[k]; k++; c = 4; r = a[0];", "", 4),
    "a reference is returned": ("int a = i, b = 30; larger(a, b) = 0; r = a + b;", "__device__ int& larger(int& p, int& q) { if (p > q) return p; return q; }", np.minimum(I, 30)),
    "calls happen one after another": ("int s = i; r = next(s) + next(s);", "__device__ int next(int& s) { s += 1; return s; }", 2 * I + 3),
    "output pointers": ("float s, c; sincosf(0, &s, &c); split(i, &s); r = s + c;", "__device__ void split(int v, float out[]) { *out = v; }", I + 1),
    "early returns": ("r = sign(i - 5);", "__device__ int sign(int v) { if (v < 0) return -1; for (;;) { if (v) return 1; break; } return 0; }", np.sign(I - 5)),
    "recursion": ("r = total(x, i % 9);", "__device__ float total(const float* p, int n) { return n ? *p + total(p + 1, n - 1) : 0; }", I % 9 * (I % 9 - 1) / 2),
    "default arguments": ("r = f(i) + f(i, 1);", "template <class T> __device__ T f(T a, T b = 7) { return a * b; }", 8 * I),
    "bits": ("float f = x[i]; r = *(int*)&f == __float_as_int(f) && reinterpret_cast<unsigned&>(f) == (unsigned&)f;", "", 1),
    "memcpy": ("float2 v = {x[i], 1}; unsigned long u; memcpy(&u, &v, 8); int a[2]; memcpy(a, &u, sizeof a); r = __int_as_float(a[0]);", "", I),
    "memset": ("int a[3]; memset(a, 1, sizeof(a)); r = a[i % 3];", "", 0x01010101),
    "unions": ("union { float4 v; float f[4]; } u; u.v = ((const float4*)x)[i]; r = u.f[2];", "", 4 * I + 2),
    "anonymous members": ("V v; v.a[0] = 1; v.a[1] = i; r = v.x + v.y;", "struct V { union { int a[2]; struct { int x, y; }; }; };", I + 1),
    "float4": ("float4 v = reinterpret_cast<const float4*>(x)[i]; v = make_float4(v.y, v.x, 0, v.w); r = v.x - v.y + v.w;", "", 4 * I + 4),
    "a vector over a local array": ("float a[8]; *(float4*)&a[4] = *(const float4*)(x + 4 * i); r = a[5];", "", 4 * I + 1),
    "structs": ("P p(i), q = p + p; q.grow(); P* s = &q; r = s->a + q.b + P().b;", "struct P { int a, b = 3; __device__ P(int a = 0) : a(a) {} __device__ void grow() { this->a++; b *= 2; } __device__ P operator+(const P& o) const { return P(a + o.a); } };", 2 * I + 10),
    "a struct with a pointer": ("M m = {x, 4}; r = row(m, i).at(1);", "struct M { const float* p; int w; __device__ float at(int k) const { return p[k]; } }; __device__ M row(M m, int k) { m.p += k * m.w; return m; }", 4 * I + 1),
    "braces": ("int a[2][3] = {{1}, 2, 3}; float z[100] = {0}; int2 v{}, w = {.y = 5}; r = a[0][0] + a[0][2] + a[1][1] + z[i] + v.x + w.y + w.x + int2().y;", "", 9),
    "class templates": ("Row<int, 3> a; for (int k = 0; k < a.size; k++) a[k] = i + k; auto b = a; r = b[2];", "template <class T, int N> struct Row { static constexpr int size = N; T d[N]; __device__ T& operator[](int k) { return d[k]; } };", I + 2),
    "constexpr": ("constexpr int c = cube(3); int a[c]; if constexpr (c > 99) r = 1; else r = sizeof(a) + B + TABLE[i % 2] + Power<4>::value;", "__device__ constexpr int cube(int v) { return v * v * v; } enum { A, B }; __device__ constexpr int TABLE[] = {5, 6}; template <int N> struct Power { static const int value = 1 << N; };", 130 + I % 2),
    "template recursion": ("r = sum<4>(i);", "template <int N> __device__ int sum(int v) { if constexpr (N == 0) return 0; else return v + sum<N - 1>(v); }", 4 * I),
    "functions as arguments": ("r = apply<twice>(i) + call(twice, 1);", "__device__ int twice(int v) { return 2 * v; } template <int (*F)(int)> __device__ int apply(int v) { return F(v); } __device__ int call(int (*f)(int), int v) { return f(v); }", 2 * I + 2),
    "lambdas": ("int a = 1; auto add = [&](int v) { a += v; }; auto old = [=] { return a; }; add(i); each(add); r = a + old();", "template <class F> __device__ void each(F f) { for (int k = 0; k < 3; k++) f(k); }", I + 5),
    "constant memory": ("r = W[i % 3] + S.y;", "__constant__ float W[3] = {1.5f, -2, 1 / 4.f}; __constant__ int2 S = {1, 2};", np.array([3.5, 0, 2.25])[I % 3]),
    "dynamic shared memory": ("extern __shared__ char raw[]; int* s = (int*)raw; s[i] = i; __syncthreads(); r = s[63 - i];", "", 63 - I),
    "shared scalars and structs": ("__shared__ int c; __shared__ float2 s[64]; if (!i) c = 0; s[i] = {1, x[i]}; __syncthreads(); atomicAdd(&c, 1); __syncthreads(); r = c + s[63 - i].y;", "", 127 - I),
    "math": ("r = fmaxf(sqrtf(i * i), 3) + min(i, 2u) + abs(-i) + pow(2, 3) + __expf(0) + std::floor(2.5f) + fabs(-1.) + __popc(7) + lrintf(2.5f) + __float2int_ru(0.5f);", "", np.maximum(I, 3) + np.minimum(I, 2) + I + 18),
    "limits": ("r = cuda::std::numeric_limits<int>::min() + (-INFINITY < -FLT_MAX) + cuda::std::max(i, 3);", "", -(2**31) + 1 + np.maximum(I, 3)),
    "half": ("half h = __float2half(2048) + (half)x[i]; half2 p = __hadd2({h, h}, __float2half2_rn(0)); r = __half2float(p.y);", "", np.float16(2048) + X[:64].astype(np.float16)),
    "bfloat16": ("__nv_bfloat16 b = __float2bfloat16(256 + x[i]); b *= b; r = (float)__shfl_xor_sync(~0u, b, 0);", "", ((256 + X[:64]).astype(ml_dtypes.bfloat16) ** 2).astype(float)),
    "shuffles": ("r = __shfl_down_sync(~0u, i, 1) + 100 * __shfl_sync(~0u, x[i], 3);", "", I + (LANE < 31) + 100 * (FIRST + 3)),
    "shuffles in segments": ("r = __shfl_up_sync(~0u, i, 1, 8) + 100 * __shfl_sync(~0u, i, 9, 4);", "", I - (I % 8 > 0) + 100 * (I // 4 * 4 + 1)),
    "votes": ("r = __ballot_sync(~0u, i % 32 > 29) + __any_sync(~0u, i == 40) + __syncthreads_count(i < 7) + __reduce_max_sync(~0u, i);", "", 3 * 2**30 + (I > 31) + 7 + FIRST + 31),
    "tiles": (TILE.format(8) + "r = cg::reduce(tile, i, cg::plus<int>()) + 1000 * tile.meta_group_rank(); cg::sync(block);", CG, I // 8 * 1064 + 28),
    "scans": (TILE.format(32) + "r = cg::exclusive_scan(tile, 2) + cg::inclusive_scan(tile, i, cg::less<int>());", CG, 2 * LANE + FIRST),
    "groups of any size": ("r = size(cg::this_thread_block()) + size(cg::tiled_partition(cg::this_thread_block(), 4)); if (i % 2) r += cg::coalesced_threads().thread_rank();", CG + "__device__ int size(cg::thread_group g) { g.sync(); return g.size(); }", 68 + I % 2 * (LANE // 2)),
    "HIP": ("r = hipThreadIdx_x + __shfl_xor(i, 1) + warpSize;", "#include <hip/hip_runtime.h>", I + (I ^ 1) + 32),
    "host code": ("r = 1;", "#include <vector>\n#include <iostream>\nusing namespace std;\nvoid fill(std::vector<float>& v) { cout << v.size(); }\n__device__ void unused() { asm(\"trap;\"); }", 1),
    "an empty base's constructor": ("int a = 0; D d(a); r = a;", "struct B { __device__ B(int& a) { a = 4; } }; struct D : B { __device__ D(int& a) : B(a) {} };", 4),
    "anonymous member initialized": ("S s(i); r = s.x;", "struct S { union { int x; float f; }; __device__ S(int a) : x(a) {} };", I),
    "static local": ("static int c = 3; static const int t[] = {1, 2}; r = c + t[i % 2];", "", 4 + I % 2),
    "static locals of one name": ("r = f() * 10 + g();", "__device__ int f() { static int c = 1; return c; } __device__ int g() { static int c = 2; return c; }", 12),
    "a static named like a parameter": ("r = a::x[0] + b::x[0] + x[i];", "namespace a { __device__ float x[1] = {100}; } namespace b { __device__ float x[1] = {200}; }", 300 + I),
    "a static with a constructor": ("r = s.v;", "struct S { int v = 4; }; __device__ S s;", 4),
    "a static with constexpr constructor": ("r = s.v;", "struct S { int v; constexpr S() : v(4) {} }; __device__ S s;", 4),
    "defaults in templates": ("S<int, 3> s; S<float, 2> u{}; r = s.v + u.v + s.w[1];", "template <class T, int N> struct S { T v = N; T w[2] = {1, N}; };", 8),
    "defaults from a macro": ("S s; r = s.v + s.w;", "#define F(n) int n = 3;\n#define V 4\nstruct S { F(v) int w = V; };", 7),
    "array member from a macro": ("S s{}; r = s.v[1];", "#define F(n) int n[2];\nstruct S { F(v) };", 0),
    "union default": ("U u; r = u.a;", "union U { int a = 5; double d; };", 5),
    "union braces zero": ("U u = {}; r = u.d;", "union U { char a; double d; };", 0),
    "cast to reference by typedef": ("float f = 1; r = (R)f;", "typedef int& R;", 0x3f800000),
    "cast to reference in a macro": ("float f = 1; r = AS(f); AS(f) = 0; r += f;", "#define AS(v) ((int&)v)", 0x3f800000),
    "cast of call to reference": ("float f = 1; r = (int&)id(f);", "__device__ float& id(float& v) { return v; }", 0x3f800000),
    "cast to const reference converts": ("float f = 2.5f; r = static_cast<const int&>(f);", "", 2),
    "pointer cast to reference": ("const float* p = x; reinterpret_cast<const char*&>(p) += 4; r = *p;", "", 1),
    "const reference to a temporary": ("int a = 1; const int& b = a + 1; const long& c = a; const int& d = +a; const int& e = (int)a; a = 9; r = b + c + d + e;", "", 5),
    "rvalue reference": ("int&& a = i + 1; a++; r = a;", "", I + 2),
    "address of const ref temp": ("r = f(i + 1);", "__device__ int f(const int& v) { const int* p = &v; return *p; }", I + 1),
    "reference to a conditional": ("int a = 1, b = 2; int& c = i % 2 ? a : b; c = 7; (i % 2 ? b : a) += 10; r = a * 100 + b;", "", np.where(I % 2, 712, 1107)),
    "const reference to a conditional": ("int a = 1, b = 2; const int& c = i % 2 ? a : b; a = b = 5; r = c;", "", 5),
    "a conditional of structs": ("int2 a{1, 1}, b{2, 2}; (i % 2 ? a : b).x = 7; r = a.x;", "", np.where(I % 2, 7, 1)),
    "a conditional of pointers": ("const float *p = x, *q = x; (i % 2 ? p : q)++; r = *p;", "", I % 2),
    "a conditional is returned": ("int a = i, b = 30; big(a, b) = 0; r = a + b;", "__device__ int& big(int& p, int& q) { return p > q ? p : q; }", np.minimum(I, 30)),
    "assignment is a place": ("int a[1] = {0}; (a[0] = 2) += 3; ++++a[0]; int& c = (a[0] += 1); c++; r = a[0];", "", 9),
    "right before left": ("int a[2] = {0, 0}, k = 0; a[k++] = k; r = a[0]; k = 0; a[k++] += k; r += a[0];", "", 0),
    "shift order": ("int k = 1; r = k << k++;", "", 2),
    "subscript order": ("const float* p = x; r = p[(p++, 1)];", "", 1),
    "by value": ("int2 a{1, 2}; r = f(a, a); a = g(a); r += a.x * 10 + a.y;", "__device__ int f(int2 v, int2& w) { w.x = 5; return v.x; } __device__ int2 g(const int2& v) { return {v.y, v.x}; }", 26),
    "swap by braces": ("int2 a{1, 2}; a = {a.y, a.x}; r = a.x * 10 + a.y;", "", 21),
    "macro for, start and step": ("int k = 9; LOOP(k) { if (k > 3) break; r++; }", "#define LOOP(v) for (v = 0;; v++)", 4),
    "macro for, bool step": ("bool b = false; int k = 0; LOOP { if (++k > 3) break; r += b; }", "#define LOOP for (; k < 9; b = !b)", 1),
    "macro header": ("int k = 0; for (HEAD) r++;", "#define HEAD ; k < 3; k++", 3),
    "semicolon in header": ("int k = 0; for (k = ';';; k++) { if (k > 60) break; r++; }", "", 2),
    "for unsigned wraps": ("for (unsigned k = 0xfffffff0u + i % 2; k < 0xfffffffeu; k += 0x7ffffff8u) if (++r > 5) break;", "", 6),
    "for size_t max": ("for (size_t k = 0; k < ~0ul; k++) if (++r > 5) break;", "", 6),
    "for long max": ("for (long k = 0; k <= 9223372036854775807L; k++) if (++r > 5) break;", "", 6),
    "for negative step with break": ("int s = -n; for (int k = 20; k < 99; k += s) { if (k < 0) break; r++; }", "", 5),
    "for narrowed test": ("for (int k = 250; (unsigned char)k > 9; k--) r++; for (int k = 250; (int)(char)k < 3; k++) r++;", "", 241 + 9),
    "range for converts": ("float a[2] = {1.5f, 2.5f}; for (int v : a) r += v; for (const int& v : a) r += v;", "", 6),
    "return in switch": ("r = f(i % 4);", "__device__ int f(int v) { switch (v) { case 0: return 5; case 1: { if (v) return 6; } default: break; case 2: return 7; } return 8; }", 5 + I % 4),
    "builtin effect": ("int a = 0; if (__builtin_expect((a++, 1), 1)) r = a;", "", 1),
    "const with effect": ("int a = 0; const int constexpr_b = (a++, 4); r = a + constexpr_b;", "", 5),
    "static member through effect": ("int k = 0; S s[2]; r = s[k++].N; r += s[k++].f(); r += k;", "struct S { static const int N = 3; __device__ static int f() { return 1; } };", 6),
    "braced string": ("char s[4] = {\"ab\"}; r = s[1];", "", 98),
    "reference in braces": ("int a = 1; int& b{a}; b = 4; r = a;", "", 4),
    "value init in macro": ("int2 v = Z; r = v.x;", "#define Z int2()", 0),
    "an expression before the test": ("bool b; if (b = i > 3; i % 2) r = 1 + b;", "", I % 2 * (1 + (I > 3))),
    "a negative start against size_t": ("for (int k = i - 9; k < sizeof(int); k++) r++;", "", np.where(I < 9, 0, np.maximum(13 - I, 0))),
    "a choice of vectors is copied": ("float2 a{1, 2}; const float2* p = (const float2*)x; float2 v = i % 2 ? a : p[i]; r = v.y + twice(i % 2 ? v : a);", "__device__ float twice(const float2& v) { return 2 * v.x; }", np.where(I % 2, 4, 2 * I + 3)),
    "a choice of operands": ("half2 a = __float2half2_rn(1), b = __float2half2_rn(2); r = (float)__hadd2(i % 2 ? a : b, a).x + __shfl_sync(~0u, i % 2 ? i : n, 1);", "", 4 - I % 2 + FIRST),
    "two statics in a loop": ("for (int k = 0; k < 2; k++) { int a = k; int* p = &a; r += *p + W[k]; }", "__device__ int W[2] = {3, 4};", 8),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_values_are_those_of_cpp(name):
    body, before, expected = CASES[name]
    np.testing.assert_array_equal(run(body, before), np.broadcast_to(np.asarray(expected, float), 64))
