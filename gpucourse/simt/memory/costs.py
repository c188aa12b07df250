"""What one memory request costs: sectors in global memory, wavefronts in shared memory.

The rules are those of NVIDIA's Nsight Compute Profiling Guide, for Volta and later. Each function counts for many
warps at once, by putting the warp's number in the high bits of a key and counting distinct keys.
"""

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.lanes import run_starts

SECTOR_BYTES = 32
BANKS = 32
WORD_BYTES = 4


def distinct_in_groups(group: Ints, values: Ints) -> tuple[Ints, Ints]:
    """Each distinct pair of a group and a value, in order."""
    bits = int(values.max()).bit_length()
    keys = group << bits | values
    if (keys[1:] < keys[:-1]).any():  # for most accesses they ascend already
        keys = np.sort(keys.astype(np.int32) if keys.max() < 2**31 else keys)  # narrow keys sort twice as fast
    keys = keys[run_starts(keys)].astype(np.int64, copy=False)
    return keys >> bits, keys & (1 << bits) - 1


def sectors_of_warps(warp: Ints, addresses: Ints, reach: int) -> tuple[Ints, Ints]:
    """The sectors that each warp asks for. An element that is not aligned may `reach` into the next one."""
    if reach > 1:
        warp, addresses = np.tile(warp, 2), np.concatenate([addresses, addresses + reach - 1])
    return distinct_in_groups(warp, addresses >> SECTOR_BYTES.bit_length() - 1)


def wavefronts_of_parts(warp: Ints, thread: Ints, addresses: Ints, size: int) -> tuple[Ints, Ints]:
    """For each part of a warp that is served together: the warp, and the most distinct words in any one bank.

    A wavefront carries 128 bytes, so 8- and 16-byte accesses go by half and quarter warps. An element then fills two
    or four neighbouring banks, which behave as one wide bank.
    """
    width = max(size, WORD_BYTES)
    banks = BANKS * WORD_BYTES // width
    parts = WARP_SIZE // banks
    part = warp if parts == 1 else warp * parts + thread % WARP_SIZE // banks
    words, starts = addresses >> width.bit_length() - 1, run_starts(part)
    if (np.maximum.reduceat(words, starts) - np.minimum.reduceat(words, starts)).max() < banks:
        return warp[starts], np.ones(len(starts), np.int64)  # words that close together cannot share a bank
    owner, distinct = distinct_in_groups(part, words)  # lanes on one word are served together: a broadcast
    per_bank = np.bincount(owner * banks + (distinct & banks - 1), minlength=(int(part[-1]) + 1) * banks)
    return warp[starts], per_bank.reshape(-1, banks)[part[starts]].max(axis=1)
