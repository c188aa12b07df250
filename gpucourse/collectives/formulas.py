"""Costs in closed form, most of them from HCCL's manual. The tests show that they equal the schedules' costs."""

from typing import NamedTuple

from gpucourse.collectives.costs import Link
from gpucourse.collectives.hdr import largest_power_of_two

WITH_A_FORMULA = ("ring", "hdr", "nhr", "nb", "pairwise", "bruck")


class CostTerms(NamedTuple):
    """The multipliers of alpha, beta and gamma. `sent` and `combined` count whole vectors."""

    steps: int
    sent: float
    combined: float


def documented_seconds(operator: str, algorithm: str, p: int, size: float, link: Link) -> float:
    """For ring, H-D_R, NHR, NB, pairwise and Bruck, on uniform links."""
    operator = operator.removesuffix("v")
    log_steps = (p - 1).bit_length()  # ⌈log₂ p⌉
    if algorithm == "pairwise":
        return (p - 1) * link.seconds(size / p)
    if algorithm == "bruck":
        return log_steps * link.alpha + sum(offset.bit_count() for offset in range(p)) * size / p * link.beta
    if algorithm == "hdr" and operator == "broadcast":
        cost = CostTerms(steps=log_steps, sent=log_steps, combined=0)
    elif algorithm == "hdr":
        cost = _halving_and_doubling(operator, p)
    elif operator == "reduce":
        cost = CostTerms(steps=p - 1, sent=p - 1, combined=p - 1)
    else:
        phases = 2 if operator in ("allreduce", "broadcast") else 1
        steps_per_phase = p - 1 if algorithm == "ring" else log_steps
        combined = (p - 1) / p if "reduce" in operator else 0
        cost = CostTerms(phases * steps_per_phase, phases * (p - 1) / p, combined)
    return cost.steps * link.alpha + size * (cost.sent * link.beta + cost.combined * link.gamma)


def _halving_and_doubling(operator: str, p: int) -> CostTerms:
    q = largest_power_of_two(p)
    log_q = q.bit_length() - 1
    share = (q - 1) / q
    if p == q:
        return CostTerms(steps=2 * log_q, sent=2 * share, combined=share)
    # The fold sends and combines a whole vector. AllReduce's unfold sends one more.
    folds = 2 if operator == "allreduce" else 1
    return CostTerms(steps=2 * log_q + folds, sent=2 * share + folds, combined=share + 1)
