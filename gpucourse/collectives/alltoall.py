"""AlltoAll. Chunk i·p + j is the part that rank i has for rank j."""

from gpucourse.collectives.nhr import distances
from gpucourse.collectives.transfers import Steps, Transfer


def pairwise(p: int) -> Steps:
    """As in HCCL: in step k rank r sends to rank r + k, so no two messages meet at one port."""
    return [[Transfer(r, (r + k) % p, (r * p + (r + k) % p,)) for r in range(p)] for k in range(1, p)]


def bruck(p: int) -> Steps:
    """A part that has `offset` ranks to go travels in the steps whose distances are the binary digits of `offset`."""

    def passing_through(rank: int, d: int) -> tuple[int, ...]:
        senders = {offset: (rank - offset % d) % p for offset in range(p) if offset & d}
        return tuple(sender * p + (sender + offset) % p for offset, sender in senders.items())

    return [[Transfer(r, (r + d) % p, passing_through(r, d)) for r in range(p)] for d in distances(p)]
