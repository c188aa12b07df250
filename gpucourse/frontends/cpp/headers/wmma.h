// Fragments: tiles of a matrix that the 32 lanes of a warp hold together.
namespace nvcuda { namespace wmma {
struct matrix_a {}; struct matrix_b {}; struct accumulator {};
struct row_major {}; struct col_major {};
namespace precision { struct tf32 {}; }
enum layout_t { mem_row_major, mem_col_major };
__device__ float __float_to_tf32(float);

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
    static constexpr bool is_sum = __is_same(Use, accumulator), is_tf32 = __is_same(T, precision::tf32);
    static constexpr bool is_short = __is_same(T, half) || __is_same(T, __nv_bfloat16) || (__is_integral(T) && sizeof(T) == 1);
    static constexpr bool is_wide_sum = is_sum && (__is_same(T, float) || __is_same(T, int));
    static_assert(
        (K == 16 && M * N == 256 && (M == 8 || M == 16 || M == 32) && (is_sum ? is_wide_sum || __is_same(T, half) : is_short))
            || (M == 16 && N == 16 && K == 8 && (is_sum ? __is_same(T, float) : is_tf32))
            || (M == 8 && N == 8 && K == 4 && __is_same(T, double)),
        "WMMA has no such fragment. It has 16x16x16, 32x8x16 and 8x32x16 for half, bfloat16 and 8-bit integers, "
        "16x16x8 for tf32, and 8x8x4 for double");
    static_assert(is_sum == __is_same(Layout, void), "matrix_a and matrix_b need row_major or col_major, and an accumulator has neither");
    typedef std::conditional_t<is_tf32, float, T> element_type, storage_element_type;
    static constexpr int num_elements = (__is_same(Use, matrix_a) ? M * K : is_sum ? M * N : K * N) / 32;
    static constexpr int num_storage_elements = num_elements;
    element_type x[num_elements];
};

template <class F, class T> __device__ void __load_fragment(F&, const T*, unsigned stride, bool by_columns);
template <class F, class T> __device__ void __store_fragment(const F&, T*, unsigned stride, bool by_columns);
template <class D, class A, class B, class C> __device__ void __multiply_fragments(D&, const A&, const B&, const C&);

template <class F> __device__ void fill_fragment(F& tile, typename F::element_type value) {
    for (int k = 0; k < F::num_elements; k++) tile.x[k] = value;
}
template <class Use, int M, int N, int K, class T, class Layout, class = std::enable_if_t<!__is_same(Use, accumulator)>>
__device__ void load_matrix_sync(
    fragment<Use, M, N, K, T, Layout>& tile, const typename fragment<Use, M, N, K, T, Layout>::element_type* p, unsigned stride) {
    __load_fragment(tile, p, stride, __is_same(Layout, col_major));
}
template <int M, int N, int K, class T>
__device__ void load_matrix_sync(fragment<accumulator, M, N, K, T>& tile, const T* p, unsigned stride, layout_t layout) {
    if (layout == mem_col_major) __load_fragment(tile, p, stride, true);
    else __load_fragment(tile, p, stride, false);
}
template <int M, int N, int K, class T>
__device__ void store_matrix_sync(T* p, const fragment<accumulator, M, N, K, T>& tile, unsigned stride, layout_t layout) {
    if (layout == mem_col_major) __store_fragment(tile, p, stride, true);
    else __store_fragment(tile, p, stride, false);
}
template <int M, int N, int K, class D, class T, class LayoutA, class LayoutB, class C>
__device__ void mma_sync(
    fragment<accumulator, M, N, K, D>& d, const fragment<matrix_a, M, N, K, T, LayoutA>& a,
    const fragment<matrix_b, M, N, K, T, LayoutB>& b, const fragment<accumulator, M, N, K, C>& c) {
    static_assert(
        __is_same(T, half) ? !__is_integral(C) && !__is_integral(D)
                           : __is_same(C, D) && sizeof(C) >= 4 && __is_integral(C) == __is_integral(T),
        "half accumulates in half or float, bfloat16 and tf32 in float, and 8-bit integers in int");
    __multiply_fragments(d, a, b, c);
}
} }
