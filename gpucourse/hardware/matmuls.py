"""The tables of lesson 20: published ladders of matrix products, and what the SM model said of them."""

import pandas as pd

from gpucourse.hardware.tables import table
from gpucourse.text.language import tr
from gpucourse.text.spelling import choose

MODELLED = ["gflops", "bound", "registers", "warps_per_sm", "spills"]


def recorded_ladder(card: str = "RTX A6000") -> pd.DataFrame:
    """Measured and modelled GFLOPS of each rung that has a kernel here. `miss` is the error of the modelled rate.

    >>> int(recorded_ladder("rtx a6000").measured[1])
    309
    """
    measured = table("measured_ladders").rename(columns={"gflops": "measured"})
    both = measured.merge(
        table("modelled_ladders").rename(columns={"gflops": "modelled"}), on=["device", "size", "rung"]
    )
    own = both[both.device == choose(card, list(both.device.unique()), tr("card with a measured ladder"))]
    own = own.assign(miss=own.modelled / own.measured - 1).set_index("rung")
    return own[["device", "size", "name", "measured", "modelled", "miss", *MODELLED[1:]]]


def recorded_tiles(size: int = 4096) -> pd.DataFrame:
    """The modelled product of two square matrices on an RTX A6000, by the sides of the block's and the thread's tile.

    >>> recorded_tiles().index.names
    FrozenList(['block_tile', 'thread_tile'])
    """
    sweep = table("modelled_tiles")
    sizes = sweep["size"].astype(str)
    own = sweep[sizes == choose(str(size), list(sizes.unique()), tr("recorded size"))]
    return own.set_index(["block_tile", "thread_tile"])[MODELLED]
