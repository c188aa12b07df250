"""NHR, the nonuniform hierarchical ring: ⌈log₂ p⌉ steps for any p, over distances d = 1, 2, 4, …

At distance d a rank sends the chunks that lie d, 3d, 5d, … ranks away. Each offset from 1 to p − 1 is an odd multiple
of exactly one d, so every chunk is sent once.
"""

from gpucourse.collectives.transfers import Steps, Transfer
from gpucourse.text.spelling import whole_number

MAX_LAYOUT_RANKS = 2**20


def distances(p: int) -> list[int]:
    """The powers of two below p."""
    return [2**k for k in range((p - 1).bit_length())]


def odd_multiples(d: int, below: int) -> range:
    return range(d, below, 2 * d)


def reduce_scatter(p: int) -> Steps:
    return [
        [Transfer(r, (r - d) % p, tuple((r - x) % p for x in odd_multiples(d, p)), reduce=True) for r in range(p)]
        for d in distances(p)
    ]


def all_gather(p: int) -> Steps:
    """ReduceScatter run backwards, so the largest message goes to a neighbour."""
    return [[Transfer(t.dst, t.src, t.chunks) for t in step] for step in reversed(reduce_scatter(p))]


def scatter(p: int, root: int) -> Steps:
    """The rank that is j behind the root passes on what lies further behind. HCCL also sends the chunks that wrap
    past the root, which nobody needs; they are left out."""
    return [
        [
            Transfer((root - j) % p, (root - j - d) % p, tuple((root - j - x) % p for x in odd_multiples(d, p - j)))
            for j in range(min(d, p - d))
        ]
        for d in distances(p)
    ]


def all_reduce(p: int) -> Steps:
    return reduce_scatter(p) + all_gather(p)


def broadcast(p: int, root: int) -> Steps:
    return scatter(p, root) + all_gather(p)


def nhr_layout(ranks: int) -> tuple[int, ...]:
    """The order in which NHR's AllReduce and Broadcast keep the chunks in memory, so that a message is in fewer pieces.

    >>> nhr_layout(6)
    (0, 2, 4, 1, 3, 5)
    """
    p = whole_number(ranks, "ranks", 1, MAX_LAYOUT_RANKS)
    runs = [list(range(p))]
    for d in distances(p):
        if len(odd_multiples(d, p)) <= 1:
            break
        uneven = any(len(run) % 2 for run in runs)
        runs = [half for run in runs for half in (run[0::2], run[1::2])]
        if uneven:
            break
    return tuple(chunk for run in runs for chunk in run)
