"""Block turnover: the cycles between the end of one block and the start of the next on an SM.

What was measured is the whole life of a block of the shortest kernel. Turnover is that, less the kernel's modelled run.
"""

from functools import lru_cache

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.errors import Line
from gpucourse.simt.memory.costs import BANKS, SECTOR_BYTES, WORD_BYTES
from gpucourse.sm.blocks import Block, Step
from gpucourse.sm.chip import Chip, constant
from gpucourse.sm.codegen.instructions import Instruction
from gpucourse.sm.memory_system import Neighbours
from gpucourse.sm.requests import Request
from gpucourse.sm.scheduler import Code, Replay

ELEMENT_BYTES = 8  # the measured kernel stores one float64 a thread
NO_LINE = Line("", 0, "")


@lru_cache(maxsize=64)
def turnover(chip: Chip) -> int:
    timed = Code(chip, _shortest_kernel(WARP_SIZE))
    replay = Replay(timed, Neighbours(), 0, 1, 1)
    return chip.slot_cycles - replay.finish_times[0]


def _shortest_kernel(warp_size: int) -> Block:
    """One warp of `i = cuda.grid(1); if i < out.size: out[i] = 0.25`, as `codegen` compiles it."""
    program: list[Step] = []

    def emit(kind: str, *waits_for: int, slots: int = 1, request: Request | None = None) -> int:
        size = ELEMENT_BYTES if request else 0
        instruction = Instruction(kind, slots, waits_for, NO_LINE, event=0, size=size)
        program.append(Step(instruction, 1.0, request))
        return len(program) - 1

    stored = warp_size * ELEMENT_BYTES
    wavefronts = stored // (BANKS * WORD_BYTES)
    coalesced = Request("global", wavefronts, wavefronts, range(stored // SECTOR_BYTES))
    address_slots = int(constant("global_address_instructions") + constant("instructions_per_index"))

    block_start = emit("int")
    thread = emit("int")
    i = emit("int", block_start, thread)
    in_bounds = emit("int", i)
    emit("control", in_bounds)
    address = emit("int", i, slots=address_slots)
    emit("store", address, request=coalesced)
    return Block([program])
