"""`schedule`: build the steps of one algorithm for one operator."""

from collections.abc import Callable, Sequence
from functools import partial

from gpucourse.collectives import alltoall, hccl, hdr, nb, nhr, pipeline, ring, tree
from gpucourse.collectives.operators import OPERATORS, operator_name
from gpucourse.collectives.schedules import MAX_RANKS, Schedule
from gpucourse.collectives.transfers import Steps
from gpucourse.text.language import tr
from gpucourse.text.spelling import choose, squash, whole_number

ALGORITHMS = {"ring": ring, "hdr": hdr, "nhr": nhr, "nb": nb, "pipeline": pipeline}
DEFAULT_PIECES = 4
# The V operators use the steps of their plain forms.
FUNCTIONS = {"reducescatter": "reduce_scatter", "allgather": "all_gather", "allreduce": "all_reduce"}


def schedule(
    operator: str,
    algorithm: str = "ring",
    ranks: int = 4,
    *,
    root: int = 0,
    counts: Sequence[int] | None = None,
    group_size: int | None = None,
    pieces: int | None = None,
) -> Schedule:
    """The messages by which an algorithm performs an operator.

    `counts` gives a V operator its chunk sizes. `group_size` is the ranks in each of pipeline's superpods: by default
    2, or 1 if the ranks are odd. AlltoAll runs by "pairwise" or "bruck". AllReduce also runs by NCCL's "tree", which
    cuts each half of the vector into `pieces`: by default 4.

    >>> schedule("AllGather", "ring", ranks=3)
    AllGather by ring on 3 ranks, in 2 steps
      step 1:  0→1:0  1→2:1  2→0:2
      step 2:  0→1:2  1→2:0  2→0:1
    """
    operator, ranks = operator_name(operator), whole_number(ranks, "ranks", 1, MAX_RANKS)
    root = whole_number(root, "root", 0, ranks - 1)
    is_tree = isinstance(algorithm, str) and squash(algorithm) in ("tree", "doublebinarytree", "nccltree")
    if pieces is not None and not is_tree:
        raise ValueError(tr("Only the tree has pieces. Leave them out."))
    if operator == "alltoall" or is_tree:
        if group_size is not None:
            raise ValueError(tr("Only pipeline has groups. Leave group_size out for {algorithm}.", algorithm=algorithm))
        return _tree(operator, ranks, counts, pieces) if is_tree else _alltoall(algorithm, ranks, counts)
    algorithm = hccl.algorithm_name(algorithm)
    hccl.require_pair(operator, algorithm)
    plain = operator.removesuffix("v")
    build: Callable[..., Steps] = getattr(ALGORITHMS[algorithm], FUNCTIONS.get(plain, plain))
    levels: tuple[int, ...] = (ranks,)
    arguments = [ranks, root] if OPERATORS[operator].rooted else [ranks]
    if algorithm == "pipeline":
        if group_size is None:
            group_size = 2 if ranks % 2 == 0 else 1
        size = whole_number(group_size, "group_size", 1, ranks)
        if ranks % size:
            raise ValueError(
                tr(
                    "{ranks} ranks do not make equal groups of {size}. Choose a group_size that divides them.",
                    ranks=ranks,
                    size=size,
                )
            )
        levels, arguments = (size, ranks // size), [ranks, size]
    elif group_size is not None:
        raise ValueError(tr("Only pipeline has groups. Leave group_size out for {algorithm}.", algorithm=algorithm))
    chunks = hdr.largest_power_of_two(ranks) if algorithm == "hdr" and operator != "broadcast" else ranks
    empty = Schedule(operator, ranks, [], algorithm=algorithm, root=root, counts=counts, chunks=chunks, levels=levels)
    return empty._built_by(partial(build, *arguments))


def _alltoall(algorithm: str, ranks: int, counts: Sequence[int] | None) -> Schedule:
    name = choose(algorithm, ["pairwise", "bruck"], tr("algorithm for AlltoAll"))
    empty = Schedule("alltoall", ranks, [], algorithm=name, counts=counts)
    return empty._built_by(partial(getattr(alltoall, name), ranks))


def _tree(operator: str, ranks: int, counts: Sequence[int] | None, pieces: int | None) -> Schedule:
    if operator != "allreduce":
        raise ValueError(tr("The tree performs only AllReduce, not {operator}.", operator=OPERATORS[operator].title))
    pieces = DEFAULT_PIECES if pieces is None else whole_number(pieces, "pieces", 1, MAX_RANKS // 2)
    empty = Schedule(operator, ranks, [], algorithm="tree", counts=counts, chunks=2 * pieces)
    return empty._built_by(partial(tree.all_reduce, ranks, pieces))
