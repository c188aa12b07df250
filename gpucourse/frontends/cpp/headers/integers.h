// The other forms of the intrinsics in simt/packed_integers.py, whose plain forms prelude.py declares.
__device__ int __dp4a(int, int, int), __dp2a_lo(int, int, int), __dp2a_hi(int, int, int);
#define __DOT_PRODUCTS(T, Bytes, Halves) \
    __device__ inline T __word(Bytes v) { T word; memcpy(&word, &v, 4); return word; } \
    __device__ inline T __word(Halves v) { T word; memcpy(&word, &v, 4); return word; } \
    __device__ inline T __dp4a(Bytes a, Bytes b, T c) { return __dp4a(__word(a), __word(b), c); } \
    __device__ inline T __dp2a_lo(Halves a, Bytes b, T c) { return __dp2a_lo(__word(a), __word(b), c); } \
    __device__ inline T __dp2a_hi(Halves a, Bytes b, T c) { return __dp2a_hi(__word(a), __word(b), c); }
__DOT_PRODUCTS(int, char4, short2) __DOT_PRODUCTS(unsigned, uchar4, ushort2)

// These also tell whether the first operand won.
#define __WITH_WINNER(best, op, sign, Word, Half) \
    __device__ inline Word __vib##best##_##sign##32(Word a, Word b, bool* won) { *won = a op b; return best(a, b); } \
    __device__ inline unsigned __vib##best##_##sign##16x2(unsigned a, unsigned b, bool* high, bool* low) { \
        *high = (Half)(a >> 16) op (Half)(b >> 16); \
        *low = (Half)a op (Half)b; \
        return __v##best##sign##2(a, b); }
__WITH_WINNER(max, >=, s, int, short) __WITH_WINNER(max, >=, u, unsigned, unsigned short)
__WITH_WINNER(min, <=, s, int, short) __WITH_WINNER(min, <=, u, unsigned, unsigned short)

__device__ inline unsigned __nv_bswap32(unsigned x) { return __byte_perm(x, 0, 0x0123); }
__device__ inline unsigned short __nv_bswap16(unsigned short x) { return __byte_perm(x, 0, 0x4401); }
__device__ inline unsigned long long __nv_bswap64(unsigned long long x) {
    return (unsigned long long)__nv_bswap32(x) << 32 | __nv_bswap32(x >> 32);
}
