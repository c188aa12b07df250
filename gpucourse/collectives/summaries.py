"""Tables for the lessons: what each operator does to data, and what HCCL offers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from gpucourse.collectives.hccl import DTYPES, TITLES
from gpucourse.collectives.operators import OPERATORS
from gpucourse.collectives.schedules import Schedule
from gpucourse.hardware.tables import rows

if TYPE_CHECKING:
    import pandas as pd

NOTHING = "–"


def before_and_after(*examples: tuple[Schedule, Sequence[ArrayLike | None]]) -> "pd.DataFrame":
    """Run each schedule on its buffers, and list what every rank gives and gets.

    >>> from gpucourse.collectives import schedule
    >>> before_and_after((schedule("reduce", "ring", 2), [[1, 2], [10, 20]])).loc["Reduce", "after"].tolist()
    ['[11, 22]', '–']
    """
    import pandas as pd  # slow to import

    labels, lines = [], []
    for schedule, buffers in examples:
        for moment, held in [("before", buffers), ("after", schedule.run(buffers))]:
            labels.append((schedule.kind.title, moment))
            lines.append({f"rank {rank}": _written(buffer) for rank, buffer in enumerate(held)})
    return pd.DataFrame(lines, index=pd.MultiIndex.from_tuples(labels)).fillna(NOTHING)


def hccl_modes() -> "pd.DataFrame":
    """The modes in which each algorithm offers each operator, between superpods.

    >>> hccl_modes().loc["Reduce"].tolist()
    ['single, graph', 'single, graph', '–', '–', '–']
    """
    entries = []
    for row in rows("hccl_support"):
        modes = ", ".join(row["modes"].split())
        entries.append(f"{modes} with zero-copy" if row["needs_zero_copy"] == "true" else modes)
    return _by_operator_and_algorithm(entries)


def hccl_dtypes() -> "pd.DataFrame":
    """Which of `hccl.DTYPES` each algorithm takes for each operator, between superpods.

    >>> hccl_dtypes().loc["ReduceScatter"].tolist()
    ['all 7', '–', 'all 7', 'all 7', 'no int64']
    """
    missing = [[dtype for dtype in DTYPES if dtype not in row["dtypes"].split()] for row in rows("hccl_support")]
    return _by_operator_and_algorithm([f"no {', '.join(own)}" if own else f"all {len(DTYPES)}" for own in missing])


def _written(buffer: ArrayLike | None) -> str:
    return NOTHING if buffer is None else str(np.asarray(buffer).tolist())


def _by_operator_and_algorithm(entries: Sequence[str]) -> "pd.DataFrame":
    """There is one entry for each row of HCCL's table."""
    import pandas as pd

    lines: dict[str, dict[str, str]] = {}
    for row, entry in zip(rows("hccl_support"), entries, strict=True):
        line = lines.setdefault(OPERATORS[row["operator"]].title, dict.fromkeys(TITLES.values(), NOTHING))
        line[TITLES[row["algorithm"]]] = entry
    return pd.DataFrame.from_dict(lines, orient="index")
