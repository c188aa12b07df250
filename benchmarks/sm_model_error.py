"""How far the SM model is from published measurements of real GPUs. Nothing here is timed.

An error is a factor: the larger of the modelled and the measured figure, over the smaller. "Held out" means that nothing
in the model was fitted to those measurements.

Run: python benchmarks/sm_model_error.py
"""

import numpy as np
import pandas as pd

from gpucourse import cuda, gpu, timeline, trace
from gpucourse.hardware import table
from gpucourse.kernels import layer_norm, sgemm, streams

BLOCKS = 32
TRIPS, UNROLLED = 12, 16
USES = {"held out": "held out", "tuning": "fitted"}  # the tables' words, and ours
STREAMS = {"read": ["read"], "scale and triad": ["scale", "triad"], "stencils": ["stencil3", "stencil5"]}


def factors(errors: pd.Series) -> pd.Series:
    """An error of +100% and one of -50% are both a factor of 2."""
    return np.maximum(1 + errors, 1 / (1 + errors))


def report(name: str, errors: pd.Series) -> None:
    found = factors(errors)
    print(f"{name:44}{len(found):4} points   median {found.median():.2f}x   worst {found.max():.2f}x")


def report_by_use(name: str, errors: pd.Series, uses: pd.Series) -> None:
    for use, label in USES.items():
        if (uses == use).any():
            report(f"{name}, {label}", errors[uses == use])


def bandwidth_errors(measured: pd.DataFrame) -> pd.Series:
    """Each thread handles one float64, and the launch is held to one or two blocks on each SM."""

    def modelled(run: tuple) -> float:
        kernel = getattr(streams, "fill" if run.kernel == "init" else run.kernel)
        arrays = np.zeros((kernel.py_func.__code__.co_argcount, BLOCKS * run.block_size))
        t = trace(kernel)[BLOCKS, run.block_size](*arrays)
        return timeline(t, run.device, blocks_per_sm=run.blocks_per_sm).bandwidth / 1e9

    return [modelled(run) for run in measured.itertuples()] / measured.bandwidth_gb_s - 1


def chains_kernel(chains: int) -> object:
    @cuda.jit
    def kernel(values, c, trips):
        x = cuda.local.array(chains, np.float64)
        for k in range(chains):
            x[k] = values[k]
        for _ in range(trips):
            for _ in range(UNROLLED):
                for k in range(chains):
                    x[k] = x[k] * c + c
        for k in range(chains):
            values[8 + k] = x[k]

    return kernel


def chain_errors(measured: pd.DataFrame) -> pd.Series:
    """One block runs independent chains of FP64 multiply-adds. Two lengths are subtracted, to leave only the loop."""

    def modelled(run: tuple) -> float:
        launch = trace(chains_kernel(run.independent_chains))[1, run.warps * gpu(run.device).warp_size]
        short, long = (
            timeline(launch(np.ones(16), 0.5, trips), run.device, blocks_per_sm=1) for trips in (4, 4 + TRIPS)
        )
        return (long.cycles_per_block - short.cycles_per_block) / (
            TRIPS * UNROLLED * run.independent_chains * run.warps
        )

    return [modelled(run) for run in measured.itertuples()] / measured.cycles_per_warp_instruction - 1


def ladder(measured: pd.DataFrame) -> pd.DataFrame:
    """Each rung at its real size, on its own card. The error is that of the time."""

    def modelled(rung: tuple) -> float:
        kernel, matrices = getattr(sgemm, rung.kernel), np.zeros((3, rung.size, rung.size), np.float32)
        t = trace(kernel, rung.device, estimate=True, progress=False)[sgemm.configuration(kernel, rung.size)](*matrices)
        return 2 * rung.size**3 / timeline(t).seconds / 1e9

    gflops = [modelled(rung) for rung in measured.itertuples()]
    return measured.assign(modelled=gflops, error=measured.gflops / gflops - 1)


def layer_norms(measured: pd.DataFrame) -> pd.DataFrame:
    """Our kernels, which divide the work as llm.c's do, at its size. The error is that of the time."""
    x, out = np.zeros((2, 8192, 768), np.float32)
    weight, bias = np.ones((2, 768), np.float32)

    def modelled(run: tuple) -> float:
        if run.row_owner == "warp":
            kernel, rows_a_block = layer_norm.norm_by_warps, run.threads // gpu(run.device).warp_size
        else:
            kernel, rows_a_block = layer_norm.norm_by_blocks, 1
        launch = trace(kernel, run.device, estimate=True, progress=False)[len(x) // rows_a_block, run.threads]
        return (x.nbytes + out.nbytes) / timeline(launch(x, weight, bias, out)).seconds / 1e9

    rates = [modelled(run) for run in measured.itertuples()]
    return measured.assign(modelled=rates, error=measured.bandwidth_gb_s / rates - 1)


def main() -> None:
    measured = table("measured_bandwidth")
    errors = bandwidth_errors(measured)
    report_by_use("bandwidth", errors, measured.use)
    for name, kernels in STREAMS.items():
        report(f"  of the held out: {name}", errors[(measured.use == "held out") & measured.kernel.isin(kernels)])
    report("warps against chains, seen while building", chain_errors(table("measured_chains")))
    rungs = ladder(table("measured_ladders").dropna())
    report_by_use("matrix products in numba", rungs.error, rungs.use)
    for rung in rungs.itertuples():
        print(
            f"  {rung.device:10}{rung.name:24}{rung.gflops:8,.0f} measured {rung.modelled:8,.0f} modelled GFLOPS"
            f"   time {1 + rung.error:.2f}x   {USES[rung.use]}"
        )
    norms = layer_norms(table("measured_layer_norm"))
    report("layer norms, held out", norms.error)
    for run in norms.itertuples():
        print(
            f"  {run.device:10}{f'a {run.row_owner} a row':24}{run.bandwidth_gb_s:8,.0f} measured "
            f"{run.modelled:8,.0f} modelled GB/s     time {1 + run.error:.2f}x"
        )


if __name__ == "__main__":
    main()
