"""Classic numba.cuda kernels, which the models replay, the benchmarks time and the tests launch."""

from gpucourse.runtime.startup import choose_if_in_time

choose_if_in_time()
