"""Run any schedule on real data."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpucourse.collectives.operators import holds
from gpucourse.collectives.plans import Plan
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import choose, counted

REDUCTIONS: dict[str, np.ufunc] = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
Vector = NDArray[Any]


def reduction(op: object) -> np.ufunc:
    aliases = {"add": "sum", "product": "prod", "maximum": "max", "minimum": "min"}
    return REDUCTIONS[choose(op, REDUCTIONS, "op", aliases)]


def run(schedule: Plan, buffers: Sequence[ArrayLike | None], op: str) -> list[Vector | None]:
    *_, (vectors, parts) = states(schedule, buffers, op)
    return [result_of(schedule, rank, vector, parts) for rank, vector in enumerate(vectors)]


def states(schedule: Plan, buffers: Sequence[ArrayLike | None], op: str) -> Iterator[tuple[list[Vector], list[slice]]]:
    """Every rank's whole vector, and the chunks' slices of it: at the start, and again after each step."""
    schedule.require_room()
    combine = reduction(op)
    dtype, parts = agreed_layout(schedule, buffers)
    vectors = [starting_vector(schedule, rank, buffer, dtype, parts) for rank, buffer in enumerate(buffers)]
    yield vectors, parts
    for step in schedule.steps:
        # Every message is read before any is delivered.
        in_flight = [
            (transfer, parts[chunk], vectors[transfer.src][parts[chunk]].copy())
            for transfer in step
            for chunk in transfer.chunks
        ]
        for transfer, part, payload in in_flight:
            deliver(vectors[transfer.dst][part], payload, combine if transfer.reduce else None)
        yield vectors, parts


def deliver(own: Vector, payload: Vector, combine: np.ufunc | None) -> None:
    with np.errstate(all="ignore"):  # rounding and wrapping in the data's own type are part of the result
        own[:] = combine(own, payload) if combine else payload


def result_of(schedule: Plan, rank: int, vector: Vector, parts: list[slice]) -> Vector | None:
    if schedule.kind.after == "own":
        return vector[parts[rank]].copy()
    if schedule.kind.after == "receiver":
        return np.concatenate([vector[part] for part in parts[rank :: schedule.ranks]])
    return vector if holds(schedule.kind.after, rank, 0, schedule.root, schedule.ranks) else None


def starting_vector(
    schedule: Plan, rank: int, buffer: ArrayLike | None, dtype: np.dtype[Any], parts: list[slice]
) -> Vector:
    vector = np.zeros(parts[-1].stop, dtype)
    if schedule.kind.before != "root" or rank == schedule.root:
        vector[_given_by(schedule, rank, parts)] = buffer
    return vector


def _given_by(schedule: Plan, rank: int, parts: list[slice]) -> slice:
    """The part of the whole vector that a rank's buffer fills."""
    if schedule.kind.before == "own":
        return parts[rank]
    own = parts
    if schedule.kind.before == "sender":
        own = parts[rank * schedule.ranks : (rank + 1) * schedule.ranks]
    return slice(own[0].start, own[-1].stop)


def agreed_layout(schedule: Plan, buffers: Sequence[ArrayLike | None]) -> tuple[np.dtype[Any], list[slice]]:
    """The type of the data, and the chunks' slices of the whole vector. It names any rank that disagrees."""
    if len(buffers) != schedule.ranks:
        raise ValueError(
            tr("{title} needs one buffer for each rank, and got {count}.", title=schedule.title, count=len(buffers))
        )
    givers = [schedule.root] if schedule.kind.before == "root" else range(schedule.ranks)
    given = {rank: _as_vector(rank, buffers[rank]) for rank in givers}
    dtype = _most_common([vector.dtype for vector in given.values() if vector.size] or [given[givers[0]].dtype])
    parts = _chunk_slices(schedule, _most_common([len(vector) for vector in given.values()]))
    for rank, vector in given.items():
        expected = _given_by(schedule, rank, parts)
        length = expected.stop - expected.start
        if len(vector) != length:
            elements = counted(len(vector), "element")
            if schedule.counts:
                raise ValueError(
                    tr(
                        "Rank {rank} gives {elements}, but the counts ask for {length:,}.",
                        rank=rank,
                        elements=elements,
                        length=length,
                    )
                )
            raise ValueError(
                tr(
                    "Rank {rank} gives {elements}, but the other ranks give {length:,}.",
                    rank=rank,
                    elements=elements,
                    length=length,
                )
            )
        if vector.size and vector.dtype != dtype:
            raise ValueError(
                tr(
                    "Rank {rank} gives {own}, but the other ranks give {dtype}. Use one type.",
                    rank=rank,
                    own=vector.dtype,
                    dtype=dtype,
                )
            )
    return dtype, parts


def _as_vector(rank: int, buffer: ArrayLike | None) -> Vector:
    vector = np.asarray(buffer)
    if vector.ndim != 1 or not (vector.dtype.kind in "iuf" or vector.dtype.name == "bfloat16"):
        fault = (
            tr("Rank {rank} gives None.", rank=rank)
            if buffer is None
            else tr("Rank {rank} gives a {axes}-D array of {dtype}.", rank=rank, axes=vector.ndim, dtype=vector.dtype)
        )
        raise ValueError(joined([fault, tr("It must give a 1-D array of integers or floats.")]))
    return vector


def _most_common(values: list[Any]) -> Any:
    """What most ranks agree on, so that the odd one out gets the blame."""
    return max(dict.fromkeys(values), key=values.count)


def _chunk_slices(schedule: Plan, given: int) -> list[slice]:
    kind = schedule.kind
    if schedule.counts is not None:
        sizes = list(schedule.counts)
    elif kind.before == "own":
        sizes = [given] * schedule.chunks
    elif kind.before == "sender":
        if given % schedule.ranks:
            raise ValueError(
                tr(
                    "AlltoAll gives each rank an equal part, and {given:,} elements do not divide by {ranks}.",
                    given=given,
                    ranks=schedule.ranks,
                )
            )
        sizes = [given // schedule.ranks] * schedule.chunks
    elif kind.after == "own" and given % schedule.ranks:
        raise ValueError(
            tr(
                "{operator} gives each rank an equal share, and {given:,} elements do not divide by {ranks}. Pad "
                "the buffers, or use ReduceScatterV with counts.",
                operator=kind.title,
                given=given,
                ranks=schedule.ranks,
            )
        )
    else:  # as in HCCL, every chunk is full but the last few, which may be short or empty
        full = math.ceil(given / schedule.chunks)
        sizes = [max(0, min(full, given - chunk * full)) for chunk in range(schedule.chunks)]
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
