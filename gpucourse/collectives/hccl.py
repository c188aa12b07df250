"""HCCL's rules for choosing an algorithm between superpods, on Atlas A3.

>>> from gpucourse.collectives import hccl
>>> asked = hccl.parse_algo("level0:NA;level2:NB").between_superpods("allgather")
>>> hccl.select("allgather", asked).algorithm
'nb'
"""

from dataclasses import dataclass

from gpucourse.collectives.algo_setting import AlgoSetting, parse_algo
from gpucourse.collectives.operators import OPERATORS, operator_name
from gpucourse.hardware.tables import rows
from gpucourse.text.language import joined, later, tr
from gpucourse.text.spelling import choose, commas, listed

__all__ = ["AlgoSetting", "Selection", "parse_algo", "select"]

TITLES = {"ring": "ring", "hdr": "H-D_R", "nhr": "NHR", "nb": "NB", "pipeline": "pipeline"}
DTYPES = ["int8", "int16", "int32", "int64", "float16", "float32", "bfloat16"]
DTYPE_ALIASES = {"fp16": "float16", "half": "float16", "fp32": "float32", "bfp16": "bfloat16", "bf16": "bfloat16"}
MODES = {"single": later("single-operator mode"), "graph": later("graph mode")}


@dataclass(frozen=True)
class Selection:
    """`candidates` are the algorithms that the manual allows here and that can do the job; `algorithm` is among them.

    >>> selection = select("allreduce", "nhr")
    >>> selection.algorithm, selection.candidates
    ('nhr', ('nhr',))
    """

    algorithm: str
    candidates: tuple[str, ...]
    reason: str

    def __repr__(self) -> str:
        return tr("{algorithm}: {reason}", algorithm=self.algorithm, reason=self.reason)


def algorithm_name(typed: object) -> str:
    return choose(typed, TITLES, tr("algorithm"), {"rhd": "hdr", "halving-doubling": "hdr", "bruck": "nb"})


def select(
    operator: str,
    algorithm: str | None = None,
    dtype: object = "float16",
    mode: str = "single",
    zero_copy: bool = False,
) -> Selection:
    """What HCCL runs when asked for `algorithm`, or for none in particular.

    >>> select("reduce", "nb").algorithm
    'hdr'
    """
    operator = operator_name(operator)
    dtype = choose(getattr(dtype, "__name__", None) or str(dtype), DTYPES, "dtype", DTYPE_ALIASES)
    mode = choose(mode, MODES, tr("mode"), {"single-operator": "single", "single-op": "single", "Ascend IR": "graph"})
    if zero_copy not in (True, False):
        raise ValueError(tr("zero_copy must be True or False, not {zero_copy!r}.", zero_copy=zero_copy))
    obstacles = {name: _obstacle(operator, name, dtype, mode, zero_copy) for name in TITLES}
    able = [name for name, obstacle in obstacles.items() if not obstacle]
    title = OPERATORS[operator].title
    if operator == "alltoall":
        raise ValueError(tr("HCCL's manual has no AlltoAll between superpods. Between servers it uses pairwise."))
    if not able:
        raise ValueError(
            tr(
                "Between superpods, no algorithm offers {title} in {mode}. Use mode='single'.",
                title=title,
                mode=tr(MODES[mode]),
            )
        )
    usual = "hdr" if operator == "reduce" else "nhr"  # what HCCL's source falls back on
    if algorithm is None:
        reason = tr(
            "Nothing was asked for, and HCCL's source then uses {usual}. We follow the source; the manual says "
            "ring for fewer than 8 superpods that are not a power of two, and otherwise H-D_R.",
            usual=TITLES[usual],
        )
        return Selection(usual, tuple(able), reason)
    algorithm = algorithm_name(algorithm)
    if algorithm in able:
        reason = tr(
            "{algorithm} offers {operator} for {dtype} in {mode}.",
            algorithm=TITLES[algorithm],
            operator=title,
            dtype=dtype,
            mode=tr(MODES[mode]),
        )
        return Selection(algorithm, (algorithm,), reason)
    named = next(row["fallback"] for row in rows("hccl_support") if row["algorithm"] == algorithm).split()
    unable = [TITLES[name] for name in named if name not in able]
    others = listed([TITLES[name] for name in named], "or")
    fallback = (
        tr("The manual falls back on {others}, but {unable} cannot do it either.", others=others, unable=listed(unable))
        if unable
        else tr("The manual falls back on {others}.", others=others)
    )
    reasons = [obstacles[algorithm], fallback, tr("HCCL's source picks {usual}.", usual=TITLES[usual])]
    if operator == "scatter":
        reasons.append(tr("(An older Scatter in the same source picks ring; we follow the newer.)"))
    return Selection(usual, tuple(name for name in named if name in able), joined(reasons))


def _row(operator: str, algorithm: str) -> dict[str, str] | None:
    return next(
        (row for row in rows("hccl_support") if (row["operator"], row["algorithm"]) == (operator, algorithm)), None
    )


def _obstacle(operator: str, algorithm: str, dtype: str, mode: str, zero_copy: bool) -> str:
    """Why HCCL cannot do it. Empty if it can."""
    row = _row(operator, algorithm)
    pair = {"operator": OPERATORS[operator].title, "algorithm": TITLES[algorithm]}
    if row is None:
        return tr("HCCL has no {operator} by {algorithm}.", **pair)
    if mode not in row["modes"].split():
        return tr("{operator} by {algorithm} does not run in {mode}.", mode=tr(MODES[mode]), **pair)
    if row["needs_zero_copy"] == "true" and not zero_copy:
        return tr("{operator} by {algorithm} needs zero-copy.", **pair)
    if dtype not in row["dtypes"].split():
        return tr("{operator} by {algorithm} does not take {dtype}.", dtype=dtype, **pair)
    return ""


def require_pair(operator: str, algorithm: str) -> None:
    if _row(operator, algorithm) is None:
        instead = select(operator, algorithm)
        raise ValueError(joined([instead.reason, tr("Choose from: {names}.", names=commas(instead.candidates))]))
