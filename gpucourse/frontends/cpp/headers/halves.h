// half and bfloat16 are clang's own number types here, so they convert a little more freely than NVIDIA's classes.
typedef __fp16 __half, half;
typedef __bf16 __nv_bfloat16, nv_bfloat16;

#define __PAIRWISE(T2, name, op) \
    __device__ inline T2 operator op(T2 a, T2 b) { return {a.x op b.x, a.y op b.y}; } \
    __device__ inline T2& operator op##=(T2& a, T2 b) { a = a op b; return a; } \
    __device__ inline T2 name##2(T2 a, T2 b) { return a op b; }
#define __ARITHMETIC(T, T2, name, op) __device__ inline T name(T a, T b) { return a op b; } __PAIRWISE(T2, name, op)
#define __COMPARISON(T, name, op) __device__ inline bool name(T a, T b) { return a op b; }
#define __THROUGH_FLOAT(T, T2, name) \
    __device__ inline T h##name(T a) { return (T)name##f((float)a); } \
    __device__ inline T2 h2##name(T2 a) { return {h##name(a.x), h##name(a.y)}; }
#define __SHORT_FLOAT(T, T2, N) \
    struct __align__(4) T2 { T x, y; }; \
    __ARITHMETIC(T, T2, __hadd, +) __ARITHMETIC(T, T2, __hsub, -) __ARITHMETIC(T, T2, __hmul, *) __ARITHMETIC(T, T2, __hdiv, /) \
    __COMPARISON(T, __heq, ==) __COMPARISON(T, __hne, !=) __COMPARISON(T, __hlt, <) __COMPARISON(T, __hle, <=) \
    __COMPARISON(T, __hgt, >) __COMPARISON(T, __hge, >=) \
    __THROUGH_FLOAT(T, T2, exp) __THROUGH_FLOAT(T, T2, exp2) __THROUGH_FLOAT(T, T2, log) __THROUGH_FLOAT(T, T2, log2) \
    __THROUGH_FLOAT(T, T2, sqrt) __THROUGH_FLOAT(T, T2, rsqrt) __THROUGH_FLOAT(T, T2, sin) __THROUGH_FLOAT(T, T2, cos) \
    __THROUGH_FLOAT(T, T2, tanh) __THROUGH_FLOAT(T, T2, floor) __THROUGH_FLOAT(T, T2, ceil) \
    __device__ T __hfma(T, T, T), __hmax(T, T), __hmin(T, T), __habs(T); \
    __device__ inline T __hneg(T a) { return -a; } \
    __device__ inline T hrcp(T a) { return (T)1 / a; } \
    __device__ inline bool __hisnan(T a) { return a != a; } \
    __device__ inline T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
    __device__ inline T2 __hmax2(T2 a, T2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; } \
    __device__ inline T2 __hmin2(T2 a, T2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; } \
    __device__ inline T __float2##N(float x) { return (T)x; } \
    __device__ inline T __float2##N##_rn(float x) { return (T)x; } \
    __device__ inline T __double2##N(double x) { return (T)x; } \
    __device__ inline T __int2##N##_rn(int x) { return (T)x; } \
    __device__ inline float __##N##2float(T x) { return (float)x; } \
    __device__ inline unsigned short __##N##_as_ushort(T x) { return __bits_as<unsigned short>(x); } \
    __device__ inline T __ushort_as_##N(unsigned short x) { return __bits_as<T>(x); } \
    __device__ inline T2 make_##N##2(T x, T y) { return {x, y}; } \
    __device__ inline T2 __halves2##N##2(T x, T y) { return {x, y}; } \
    __device__ inline T2 __##N##2##N##2(T x) { return {x, x}; } \
    __device__ inline T2 __float2##N##2_rn(float x) { return {(T)x, (T)x}; } \
    __device__ inline T2 __floats2##N##2_rn(float x, float y) { return {(T)x, (T)y}; } \
    __device__ inline T2 __float22##N##2_rn(float2 v) { return {(T)v.x, (T)v.y}; } \
    __device__ inline float2 __##N##22float2(T2 v) { return {(float)v.x, (float)v.y}; } \
    __device__ inline T __low2##N(T2 v) { return v.x; } \
    __device__ inline T __high2##N(T2 v) { return v.y; } \
    __device__ inline float __low2float(T2 v) { return (float)v.x; } \
    __device__ inline float __high2float(T2 v) { return (float)v.y; } \
    __device__ inline T2 atomicAdd(T2* p, T2 v) { return {atomicAdd(&p->x, v.x), atomicAdd(&p->y, v.y)}; }
__SHORT_FLOAT(__half, __half2, half)
__SHORT_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16)
typedef __half2 half2;
typedef __nv_bfloat162 nv_bfloat162;
