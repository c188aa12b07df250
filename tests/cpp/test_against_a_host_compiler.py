"""Generated programs leave the same bits on the warp engine as when g++ compiles them.

For a longer run, in which g++ also checks that no program has undefined behaviour:

    PYTHONPATH=tests python tests/cpp/test_against_a_host_compiler.py FIRST_SEED COUNT
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from cpp.generated_programs import COMMON, RESULTS, THREADS, program
from support import need

from gpucourse import cpp, trace

SEEDS = range(30)
N = 5  # the kernels' argument, which the programs count on
HOST = """
#include <cstdio>
#define __float_as_uint(x) __builtin_bit_cast(unsigned, x)
#define __double_as_longlong(x) __builtin_bit_cast(long long, x)
#define __device__
#define __global__
struct { unsigned x; } threadIdx;
"""
# Without -frounding-math, g++ turns `0.0 - i` into `-(double)i`, whose zero has the wrong sign.
FLAGS = ("-O0", "-ffp-contract=off", "-frounding-math", "-fsigned-char", "-w")
SANITIZERS = ("-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all")


def on_the_host(seeds, flags=()):
    main = f"""int main() {{
        void (*kernels[])(unsigned long*, int) = {{{", ".join(f"program{seed}::kernel" for seed in seeds)}}};
        for (auto kernel : kernels) {{
            unsigned long results[{THREADS * RESULTS}] = {{}};
            for (threadIdx.x = 0; threadIdx.x < {THREADS}; threadIdx.x++) kernel(results, {N});
            fwrite(results, sizeof results, 1, stdout);
        }}
    }}"""
    source = "\n".join([HOST, COMMON, *map(program, seeds), main])
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "programs")
        command = ["g++", "-std=c++17", *FLAGS, *flags, "-xc++", "-"]
        subprocess.run([*command, "-o", binary], input=source.encode(), check=True)
        output = subprocess.run([binary], stdout=subprocess.PIPE, check=True).stdout
    return dict(zip(seeds, np.frombuffer(output, np.uint64).reshape(-1, THREADS, RESULTS), strict=True))


def compare(seed, expected):
    results = np.zeros((THREADS, RESULTS), np.uint64)
    assert not trace(cpp(COMMON + program(seed)))[1, THREADS](results, N).hazards
    np.testing.assert_array_equal(results, expected)


@pytest.fixture(scope="module")
def expected():
    if not shutil.which("g++"):
        need("g++")
    return on_the_host(SEEDS)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_program_gives_the_same_bits(seed, expected):
    compare(seed, expected[seed])


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    seeds, failures = range(first, first + count), 0
    for at in range(0, count, 50):
        for seed, bits in on_the_host(seeds[at : at + 50], SANITIZERS).items():
            try:
                compare(seed, bits)
            except Exception as error:
                failures += 1
                print(f"Seed {seed}: {error!r:.300}")
        print(f"{failures} of {min(count, at + 50)} programs differ.", flush=True)
    sys.exit(bool(failures))
