// The few parts of the standard library that kernels use.
namespace std {
using ::size_t; using ::ptrdiff_t; using ::uintptr_t; using ::abs; using ::printf; using ::memcpy;
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t;
template <class T> constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> constexpr T clamp(T x, T low, T high) { return min(max(x, low), high); }
template <class T> __host__ __device__ void swap(T& a, T& b) { T kept = a; a = b; b = kept; }
template <class T, T v> struct integral_constant { static constexpr T value = v; constexpr operator T() const { return v; } };
template <bool v> using bool_constant = integral_constant<bool, v>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;
template <class A, class B> struct is_same : bool_constant<__is_same(A, B)> {};
template <class T> struct is_integral : bool_constant<__is_integral(T)> {};
template <class T> struct is_floating_point : bool_constant<__is_floating_point(T)> {};
template <class A, class B> constexpr bool is_same_v = __is_same(A, B);
template <class T> constexpr bool is_integral_v = __is_integral(T);
template <class T> constexpr bool is_floating_point_v = __is_floating_point(T);
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool yes, class T = void> using enable_if_t = typename enable_if<yes, T>::type;
template <bool, class A, class B> struct conditional { typedef A type; };
template <class A, class B> struct conditional<false, A, B> { typedef B type; };
template <bool yes, class A, class B> using conditional_t = typename conditional<yes, A, B>::type;
template <class T> struct numeric_limits {
    static constexpr T max() { return T(-1) > 0 ? T(-1) : T(~0ull >> (65 - 8 * sizeof(T))); }
    static constexpr T min() { return T(-1) > 0 ? 0 : -max() - 1; }
    static constexpr T lowest() { return min(); }
};
#define __LIMITS(T, P) template <> struct numeric_limits<T> { \
    static constexpr T max() { return P##_MAX; } static constexpr T min() { return P##_MIN; } \
    static constexpr T lowest() { return -P##_MAX; } static constexpr T epsilon() { return P##_EPSILON; } \
    static constexpr T infinity() { return INFINITY; } static constexpr T quiet_NaN() { return NAN; } };
__LIMITS(float, FLT) __LIMITS(double, DBL)
}
namespace cuda { namespace std = ::std; }
