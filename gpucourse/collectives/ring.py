"""Ring: every message goes from rank r to rank r + 1, in steps k = 0 … p − 2."""

from gpucourse.collectives.transfers import Step, Steps, Transfer


def reduce_scatter(p: int) -> Steps:
    """Each chunk starts one rank past its owner, and gathers every contribution on its way round."""
    return [[Transfer(r, (r + 1) % p, ((r - 1 - k) % p,), reduce=True) for r in range(p)] for k in range(p - 1)]


def all_gather(p: int) -> Steps:
    """Each rank sends its own chunk, and from then on the one that it has just received."""
    return [[Transfer(r, (r + 1) % p, ((r - k) % p,)) for r in range(p)] for k in range(p - 1)]


def all_reduce(p: int) -> Steps:
    return reduce_scatter(p) + all_gather(p)


def reduce(p: int, root: int) -> Steps:
    """The whole vector travels, from the rank after the root round to the root."""
    return [[Transfer((root + 1 + k) % p, (root + 2 + k) % p, tuple(range(p)), reduce=True)] for k in range(p - 1)]


def scatter(p: int, root: int) -> Steps:
    """The chunk with the farthest to go leaves first, so that all arrive in the last step."""
    return [
        [Transfer((root + d) % p, (root + d + 1) % p, ((root - 1 - k + d) % p,)) for d in range(k + 1)]
        for k in range(p - 1)
    ]


# Whether each half of an operator combines. Within a half every step costs the same.
HALVES = {"reducescatter": [True], "allgather": [False], "allreduce": [True, False]}


def first_step(p: int, reduce: bool) -> Step:
    behind = 1 if reduce else 0
    return tuple(Transfer(r, (r + 1) % p, ((r - behind) % p,), reduce) for r in range(p))
