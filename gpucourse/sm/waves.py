"""Deal a launch's blocks to the SMs. The launch lasts as long as the SM that gets most."""

import heapq

import numpy as np

from gpucourse.simt.results import BlockSteps

MAX_DEALT_SINGLY = 4096  # about so many blocks, the last; those before them spread evenly
MAX_AVERAGED = 2**16  # blocks whose lengths are interpolated for the mean


def busiest_sm(blocks: int, lengths: BlockSteps, sms: int, resident_blocks: int, fixed_share: float) -> float:
    """Its work, in average blocks. Even an empty block takes `fixed_share` of an average block's time."""
    known, steps = lengths
    mean_steps = np.interp(np.linspace(0, blocks - 1, min(blocks, MAX_AVERAGED)), known, steps).mean()
    spread_evenly = max(0, blocks - MAX_DEALT_SINGLY) // sms * sms
    last_steps = np.interp(np.arange(spread_evenly, blocks), known, steps)
    sizes = (fixed_share + (1 - fixed_share) * last_steps / mean_steps).tolist()
    earlier_load = max(0, blocks - sum(sizes)) / sms
    # The first wave is dealt in turn, before any block has ended. Each later block goes to the SM that is free first.
    first_wave = 0 if spread_evenly else sms * resident_blocks
    loads = [earlier_load + sum(sizes[sm:first_wave:sms]) for sm in range(sms)]
    heapq.heapify(loads)
    for size in sizes[first_wave:]:
        heapq.heapreplace(loads, loads[0] + size)
    return float(max(loads))


def cycles_of_tail(blocks: float, resident_blocks: int, wave_cycles: float, alone_cycles: float) -> float:
    """A last wave that is not full takes between a lone block's time and a wave's."""
    one_block = min(alone_cycles, wave_cycles)
    if blocks <= 1:
        return blocks * one_block
    return float(np.interp(blocks, [1, resident_blocks], [one_block, wave_cycles]))
