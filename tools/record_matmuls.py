"""Record what the SM model says of lesson 20's matrix products, the largest of which are too slow to model in a lesson.

Run, after a change to the model or to the kernels: python tools/record_matmuls.py
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gpucourse import cpp, timeline, trace
from gpucourse.hardware import table
from gpucourse.kernels import sgemm
from gpucourse.text.saving import write_whole

DATA = Path(__file__).parents[1] / "data"
CARD, SIZES = "RTX A6000", (4096, 256)
TILES = [(32, 1), (32, 2), (32, 4), (64, 2), (64, 4), (64, 8), (128, 4), (128, 8), (128, 16)]
SOURCE = "modelled by tools/record_matmuls.py"


def modelled(kernel: object, launch: tuple, device: str, size: int, *more: int) -> dict[str, object]:
    matrices = np.zeros((3, size, size), np.float32)
    model = timeline(trace(kernel, device, estimate=True, progress=False)[launch](*matrices, *more))
    return {
        "gflops": round(2 * size**3 / model.seconds / 1e9),
        "registers": model.registers,
        "spills": str(model.spills).lower(),
        "warps_per_sm": model.warps_per_sm,
        "bound": model.bound,
        "source": SOURCE,
    }


def ladders() -> Iterator[dict[str, object]]:
    for rung in table("measured_ladders").itertuples():
        place = {"device": rung.device, "size": rung.size, "rung": rung.rung}
        if isinstance(rung.kernel, str) and rung.kernel:
            kernel = getattr(sgemm, rung.kernel)
            yield place | modelled(kernel, sgemm.configuration(kernel, rung.size), rung.device, rung.size)
        elif rung.name == "float4 accesses":
            launch = sgemm.configuration(sgemm.operands_in_registers, rung.size)
            yield place | modelled(cpp(sgemm.VECTOR_LOADS), launch, rung.device, rung.size, rung.size, rung.size)


def sweep() -> Iterator[dict[str, object]]:
    for size in SIZES:
        for block_tile, thread_tile in TILES if size == SIZES[0] else TILES[:-1]:  # once shows that the last one spills
            launch = (size // block_tile,) * 2, (block_tile // thread_tile) ** 2
            place = {"device": CARD, "size": size, "block_tile": block_tile, "thread_tile": thread_tile}
            yield place | modelled(sgemm.register_tiles(block_tile, thread_tile), launch, CARD, size)


if __name__ == "__main__":
    for name, rows in {"modelled_ladders": ladders(), "modelled_tiles": sweep()}.items():
        write_whole(
            DATA / f"{name}.csv", pd.DataFrame(rows).to_csv(index=False, lineterminator="\n").encode(), replace=True
        )
