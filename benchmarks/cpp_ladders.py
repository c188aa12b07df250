"""Model the published SGEMM kernels themselves, unedited, at their real sizes on their own cards.

Run: python benchmarks/cpp_ladders.py SGEMM_CUDA NVIDIA_SGEMM_PRACTICE [rungs], with checkouts of siboehm/SGEMM_CUDA at
60cba6f and wangzyon/NVIDIA_SGEMM_PRACTICE at d6068b1. The measured rates are in data/measured_ladders.csv.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sm_model_error import USES, report_by_use

from gpucourse import cpp, timeline, trace
from gpucourse.hardware import table

# For each rung: its kernel, its block, and the rows and columns of the result that a block makes.
A6000 = {
    1: ("sgemm_naive", (32, 32), 32, 32),
    2: ("sgemm_global_mem_coalesce<32>", 1024, 32, 32),
    3: ("sgemm_shared_mem_block<32>", 1024, 32, 32),
    4: ("sgemm1DBlocktiling<64, 64, 8, 8>", 512, 64, 64),
    5: ("sgemm2DBlocktiling<128, 128, 8, 8, 8>", 256, 128, 128),
    6: ("sgemmVectorize<128, 128, 8, 8, 8>", 256, 128, 128),
    7: ("sgemmResolveBankConflicts<128, 128, 8, 8, 8>", 256, 128, 128),
    8: ("sgemmResolveBankExtraCol<128, 128, 8, 8, 8>", 256, 128, 128),
    9: ("sgemmAutotuned<128, 128, 16, 8, 8>", 256, 128, 128),
    10: ("sgemmWarptiling<128, 128, 16, 64, 64, 4, 8, 4, 128>", 128, 128, 128),
    11: ("sgemmDoubleBuffering<128, 256, 16, 128, 32, 1, 8, 8, 256>", 256, 128, 256),
}
RTX_3090 = {
    1: ("mysgemm_v1", (32, 32), 32, 32),
    2: ("mysgemm_v2<32>", 1024, 32, 32),
    3: ("mysgemm_v3<64, 64, 8, 8>", 512, 64, 64),
    **{rung: (f"mysgemm_v{rung}<128, 128, 8, 8, 8>", 256, 128, 128) for rung in range(4, 8)},
}


def modelled(file: Path, launch: tuple[str, object, int, int], device: str, size: int) -> tuple[float, int]:
    """GFLOPS, and registers a thread."""
    name, block, rows, columns = launch
    a, b, c = np.zeros((3, size, size), np.float32)
    t = trace(cpp(file, name), device, estimate=True)[(size // columns, size // rows), block](
        size, size, size, 1, a, b, 0, c
    )
    model = timeline(t)
    return 2 * size**3 / model.seconds / 1e9, model.registers


def main(first: str, second: str, *rungs: str) -> None:
    measured = table("measured_ladders")
    errors = {}
    for row in measured.itertuples():
        if rungs and str(row.rung) not in rungs:
            continue
        if row.device == "RTX A6000":
            file, launch = Path(first, "src/kernels.cuh"), A6000[row.rung]
        else:
            file, launch = Path(second, f"src/kernel/kernel_{row.rung}.cuh"), RTX_3090[row.rung]
        rate, registers = modelled(file, launch, row.device, row.size)
        errors[row.Index] = row.gflops / rate - 1  # of the time
        print(
            f"{row.device} {row.rung:2} {row.name:28} {row.gflops:7,.0f} measured "
            f"{rate:7,.0f} modelled GFLOPS   time {row.gflops / rate:.2f}x   {registers:3} registers   {USES[row.use]}"
        )
    report_by_use("matrix products in C++", pd.Series(errors), measured.use[list(errors)])


if __name__ == "__main__":
    main(*sys.argv[1:])
