"""The figures that the scheduler needs for one GPU. All come from the tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

from gpucourse.hardware import GPU
from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.hardware.devices import CHANGED, Device, has_fast_fp64, latency
from gpucourse.hardware.tables import rows
from gpucourse.hardware.tensor_cores import tensor_rates
from gpucourse.text.language import later, tr
from gpucourse.text.spelling import commas

TENSOR = "tensor"
# A WMMA product is two machine instructions, or in FP64 one. These are the flops of each, unless they are 4,096.
TENSOR_INSTRUCTION_FLOPS = {"TF32": 2048, "FP64": 512}
LATENCY_NAMES = {
    "int32": later("integer latency"),
    "fp32": later("FP32 latency"),
    "fp64": later("FP64 latency"),
    "shared": later("shared memory latency"),
    "l1": later("L1 latency"),
    "l2": later("L2 latency"),
    "global": later("DRAM latency"),
}


@cache
def constant(name: str) -> float:
    return next(float(row["value"]) for row in rows("model_constants") if row["constant"] == name)


def mixing(loaded: float, stored: float) -> float:
    """From 0 to 1. Turning DRAM's bus round costs time, in full once a quarter of the traffic goes the other way."""
    return min(1, 4 * min(loaded, stored) / (loaded + stored)) if loaded + stored else 0


@dataclass(frozen=True, eq=False)
class Chip:
    device: Device
    schedulers: int
    latency: Mapping[str, int]  # cycles until a result can be used
    interval: Mapping[str, float]  # cycles for which one instruction occupies an arithmetic pipe
    least_request_cycles: int  # for a global access, in the load/store pipe
    one_way_rate: float  # bytes a second that DRAM sustains when it only reads or only writes
    mixed_rate: float
    slot_cycles: int  # for how long the shortest possible block holds its place
    borrowed: Mapping[str, list[str]]  # for each other chip, the figures that were measured on it

    @property
    def stand_ins(self) -> tuple[str, ...]:
        return tuple(
            tr("{figures} from {chip}", figures=commas(map(tr, figures)), chip=origin)
            for origin, figures in self.borrowed.items()
        )

    @property
    def hertz(self) -> float:
        return self.device.clock_mhz * 1e6

    def dram_rate(self, loaded: float, stored: float) -> float:
        """Bytes a second."""
        return self.one_way_rate + mixing(loaded, stored) * (self.mixed_rate - self.one_way_rate)

    def peak(self, fp64_share: float) -> float:
        """Flops a second, for a mixture of FP32 and FP64."""
        slower = self.interval["fp64"] / self.interval["fp32"]
        return self.device.fp32_gflops * 1e9 / (1 + fp64_share * (slower - 1))


@lru_cache(maxsize=64)
def chip_for(card: GPU) -> Chip:
    device, limits = card.device, card.limits
    latencies = {operation: latency(device, card.capability, operation) for operation in LATENCY_NAMES}
    turnover = next(row for row in rows("turnover") if row["chip"] == device.turnover_from)
    origins = {LATENCY_NAMES[operation]: found.chip for operation, found in latencies.items()}
    origins[later("block turnover")] = turnover["slots_from"] or device.turnover_from
    origins[later("sustained bandwidth")] = device.turnover_from
    borrowed: dict[str, list[str]] = {}
    for figure, origin in origins.items():
        if not _is_same_card(device.name, origin):
            borrowed.setdefault(origin, []).append(figure)
    schedulers = limits.warp_schedulers_per_sm
    lanes = device.fp32_gflops * 1e3 / (2 * device.sm_count * device.clock_mhz)  # a changed card may have any number
    fp32 = (
        WARP_SIZE
        * schedulers
        / (limits.fp32_lanes_per_sm if abs(lanes / limits.fp32_lanes_per_sm - 1) < 0.01 else lanes)
    )
    one_way = float(turnover["bandwidth_share"])
    mixed = float(turnover["mixed_share"] or one_way * constant("mixed_traffic_share"))
    per_cycle = device.sm_count * device.clock_mhz * 1e6 * schedulers
    tensor = {
        f"{TENSOR} {name}": TENSOR_INSTRUCTION_FLOPS.get(name, 4096) * per_cycle / rate
        for name, rate in tensor_rates(card).items()
    }
    is_slow = card.capability >= (7, 5) and not has_fast_fp64(card.capability)
    return Chip(
        device=device,
        schedulers=schedulers,
        latency={operation: round(found.cycles) for operation, found in latencies.items()}
        | {"int": round(latencies["int32"].cycles), "special": round(constant("special_latency"))}
        | {kind: round(max(constant("tensor_latency"), cycles)) for kind, cycles in tensor.items()},
        interval={
            "control": 1,
            "int": WARP_SIZE / constant("int_lanes_per_scheduler") if card.capability >= (7, 0) else fp32,
            "fp32": fp32,
            "fp64": fp32 * limits.fp32_lanes_per_sm / limits.fp64_lanes_per_sm,
            "special": WARP_SIZE / constant("special_lanes_per_scheduler"),
            **tensor,
        },
        least_request_cycles=int(constant("slow_global_request_cycles")) if is_slow else 1,
        one_way_rate=device.bandwidth_gb_s * 1e9 * one_way,
        mixed_rate=device.bandwidth_gb_s * 1e9 * mixed,
        slot_cycles=int(turnover["slot_cycles"]),
        borrowed=borrowed,
    )


def _is_same_card(board: str, measured_on: str) -> bool:
    """A bare "A100" fits every board of that name, but the RTX 4090 is not the RTX 4090 Laptop, nor the L40 the L40S."""
    board = board.removesuffix(CHANGED)
    return board == measured_on or (" " not in measured_on and board.split()[0] == measured_on)
