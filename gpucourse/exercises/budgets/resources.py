"""Budgets on how much of an SM a block takes."""

from gpucourse.exercises.budgets.budget import Budget, Measured
from gpucourse.exercises.verdict_texts import Said
from gpucourse.simt import Trace
from gpucourse.sm import occupancy
from gpucourse.text.findings import sentences
from gpucourse.text.language import tr


def shared_bytes(target: int, advice: str = "") -> Budget:
    """A limit on a block's shared memory.

    >>> shared_bytes(4096).rule
    'A block uses at most 4,096 bytes of shared memory.'
    """
    rule = tr("A block uses at most {target:,} bytes of shared memory.", target=target)
    return Budget(tr("Bytes of shared memory"), lambda t: Measured(t.shared_bytes, ""), target, advice, rule=rule)


def occupancy_on(gpu: str, target: float, advice: str) -> Budget:
    def measure(t: Trace) -> Measured:
        found = occupancy(gpu, t.launch.threads_per_block, shared=t.shared_bytes)
        return Measured(found.fraction, sentences(Said.SHARED_IN_A_BLOCK(size=t.shared_bytes), repr(found)))

    rule = tr("Occupancy on a {gpu} is {target:.0%}, with 32 registers a thread.", gpu=gpu, target=target)
    return Budget(tr("Occupancy"), measure, target, advice, at_least=True, style=".0%", rule=rule)
