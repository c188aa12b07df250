"""Run any schedule on real processes, over point-to-point MPI. It needs the `mpi` extra.

`mpiexec -n 5 python -m gpucourse.collectives.mpi` compares each of our schedules with MPI's own collective.
"""

import sys
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpucourse.collectives import executor
from gpucourse.collectives.catalog import schedule
from gpucourse.collectives.executor import Vector
from gpucourse.collectives.operators import OPERATORS
from gpucourse.collectives.schedules import Schedule
from gpucourse.hardware.tables import rows
from gpucourse.text.language import later, tr

__all__ = ["run_with_mpi"]


def _mpi() -> Any:
    try:
        return import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise ImportError(tr("This needs MPI. Run `pip install mpi4py mpich` in this environment.")) from error


def run_with_mpi(s: Schedule, buffer: ArrayLike | None, op: str = "sum", comm: Any = None) -> Vector | None:
    """Like `Schedule.run`, but every process calls it with its own buffer, and gets its own result.

    >>> from mpi4py import MPI
    >>> from gpucourse.collectives import schedule
    >>> world = MPI.COMM_WORLD  # one process here; `mpiexec -n 4 python script.py` gives four
    >>> run_with_mpi(schedule("allreduce", "ring", world.size), np.full(4, world.rank + 1))
    array([1, 1, 1, 1])
    """
    mpi = _mpi()
    comm = comm or mpi.COMM_WORLD
    if comm.size != s.ranks:
        raise ValueError(
            tr(
                "{title} needs {ranks} processes, and there are {size}. Use mpiexec -n {ranks}.",
                title=s.title,
                ranks=s.ranks,
                size=comm.size,
            )
        )
    combine, own = executor.reduction(op), np.asarray(buffer)
    # All ranks check all the shapes, so that all raise together and none is left waiting.
    stand_ins = [np.broadcast_to(np.zeros((), dtype), shape) for dtype, shape in comm.allgather((own.dtype, own.shape))]
    dtype, parts = executor.agreed_layout(s, stand_ins)
    vector = executor.starting_vector(s, comm.rank, own, dtype, parts)

    def packed(chunks: tuple[int, ...]) -> Vector:
        return np.concatenate([vector[parts[chunk]] for chunk in chunks])

    for step in s.steps:
        sends = [(t.dst, packed(t.chunks)) for t in step if t.src == comm.rank and t.chunks]
        receives = [(t, packed(t.chunks)) for t in step if t.dst == comm.rank and t.chunks]  # to be written over
        # As bytes, since MPI has no float16 or bfloat16.
        requests = [comm.Irecv(payload.view(np.uint8), t.src) for t, payload in receives]
        mpi.Request.Waitall(requests + [comm.Isend(payload.view(np.uint8), dst) for dst, payload in sends])
        for transfer, payload in receives:
            for chunk in transfer.chunks:
                arrived, payload = np.split(payload, [len(vector[parts[chunk]])])
                executor.deliver(vector[parts[chunk]], arrived, combine if transfer.reduce else None)
    return executor.result_of(s, comm.rank, vector, parts)


def _mpis_own(s: Schedule, given: Vector, comm: Any) -> Vector | None:
    chunk_size = len(given) if s.kind.before == "own" else len(given) // s.ranks
    counts = list(s.counts or [chunk_size] * s.ranks)
    result = np.empty(counts[comm.rank] if s.kind.after == "own" else sum(counts), given.dtype)
    match s.operator.removesuffix("v"):
        case "allreduce":
            comm.Allreduce(given, result)
        case "reduce":
            comm.Reduce(given, result, root=s.root)
        case "broadcast":
            result[:] = given
            comm.Bcast(result, root=s.root)
        case "scatter":
            comm.Scatter(given, result, root=s.root)
        case "reducescatter":
            comm.Reduce_scatter(given, result, counts)
        case "alltoall":
            comm.Alltoall(given, result)
        case "allgather":
            comm.Allgatherv(given, [result, counts])
    return None if s.kind.after == "root" and comm.rank != s.root else result


def main() -> int:
    comm = _mpi().COMM_WORLD
    p = comm.size
    rng = np.random.default_rng(comm.rank)
    all_agree = True
    pairs = [(row["operator"], row["algorithm"]) for row in rows("hccl_support")]
    for operator, algorithm in [*pairs, ("alltoall", "pairwise"), ("alltoall", "bruck"), ("allreduce", "tree")]:
        kind = OPERATORS[operator]
        counts = [rank % 3 * 500 if kind.uneven else 1001 for rank in range(p)]
        s = schedule(operator, algorithm, p, root=p - 1, counts=counts if kind.uneven else None)
        given = rng.integers(-1000, 1000, counts[comm.rank] if kind.before == "own" else sum(counts))
        ours, theirs = run_with_mpi(s, given), _mpis_own(s, given, comm)
        same = all(comm.allgather(ours is theirs or np.array_equal(np.asarray(ours), np.asarray(theirs))))
        all_agree &= same
        if comm.rank == 0:
            verdict = later("{title}: equals MPI's own") if same else later("{title}: DIFFERS FROM MPI's own")
            print(tr(verdict, title=s.title), flush=True)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
