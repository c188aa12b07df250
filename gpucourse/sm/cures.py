"""Take one cause of slowness out of a workload, and change nothing else. Each gives None if the cause is absent."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.simt.samples import Event
from gpucourse.sm.blocks import Block, BlockCode, Step
from gpucourse.sm.codegen.instructions import AS_WRITTEN, Liberties
from gpucourse.sm.excerpts import Excerpt
from gpucourse.sm.layouts import filled_up, laid_out_anew, repeated_accesses, sorted_by_path, splitting_tests
from gpucourse.sm.predictions import Prediction, fit, predict, turnover
from gpucourse.sm.requests import SPILL, Request

WASTEFUL = 1.5  # times the sectors that its bytes fill. A request that is merely not aligned stays below this.


class Cure(NamedTuple):
    """The launch without the cause, not yet replayed. `blame` weighs the lines where the cause is."""

    model: Prediction
    blame: Mapping[Line, float]
    variant: str = ""  # where a kind has several causes
    figures: Mapping[str, object] = {}
    fuller: float = 1  # a block now does the work of so many
    seconds: float | None = None  # where they are not the model's


def _cured(model: Prediction, blame: Mapping[Line, float], variant: str = "", **figures: object) -> Cure:
    return Cure(model, blame, variant, figures)


def _recompiled(model: Prediction, excerpt: Excerpt, liberties: Liberties = AS_WRITTEN, **changes: float) -> Prediction:
    """Other code in the same places. If its blocks touch fewer sectors, DRAM need not deliver the others."""
    code = BlockCode(excerpt, liberties)
    block = code.block(model.registers) if model.block.spills else code.block()
    work = replace(model.work, code=code, **changes)  # type: ignore[arg-type]
    loaded, stored = (
        min(
            size,
            max(size, before * SECTOR_BYTES * model.work.blocks) * after * work.blocks / (before * model.work.blocks),
        )
        if before
        else size
        for size, before, after in zip(
            (work.bytes_loaded, work.bytes_stored), model.block.distinct_sectors, block.distinct_sectors, strict=True
        )
    )
    return replace(model, work=replace(work, bytes_loaded=loaded, bytes_stored=stored), block=block)


def _with_steps(model: Prediction, change: Callable[[Step], Step]) -> Prediction:
    return replace(model, block=Block([list(map(change, program)) for program in model.block.programs]))


def _blame(weighed: Iterable[tuple[Line, float]]) -> dict[Line, float]:
    total: dict[Line, float] = {}
    for line, weight in weighed:
        if weight > 0:
            total[line] = total.get(line, 0) + weight
    return total


def _steps(model: Prediction) -> Iterable[tuple[Step, Event]]:
    events = model.work.code.excerpt.events
    return ((step, events[step.instruction.event]) for program in model.block.programs for step in program)


def uncoalesced(model: Prediction) -> Cure | None:
    excerpt = model.work.code.excerpt
    asked, needed = Counter[Operation](), Counter[Operation]()
    for (operation, threads, addresses), weight in zip(excerpt.events, excerpt.weights, strict=True):
        if operation.space == "global" and addresses is not None and operation.kind is not Op.FAULT:
            warps = threads // WARP_SIZE << 48
            elements = np.bincount(np.unique(warps | addresses) >> 48)
            asked[operation] += weight * len(np.unique(warps | addresses // SECTOR_BYTES))
            needed[operation] += weight * np.ceil(elements * operation.size / SECTOR_BYTES).sum()
    guilty = {operation for operation in asked if asked[operation] > WASTEFUL * needed[operation]}
    if not guilty:
        return None
    worst = max(guilty, key=lambda operation: asked[operation] - needed[operation])
    cured = _recompiled(model, laid_out_anew(excerpt, lambda event: event.operation in guilty))
    blame = _blame((operation.line, asked[operation] - needed[operation]) for operation in guilty)
    return _cured(cured, blame, element=worst.text or worst.name, times=asked[worst] / needed[worst])


def _unhindered(model: Prediction, applies: Callable[[str, Request], bool]) -> tuple[Prediction, dict[Line, float]]:
    def change(step: Step) -> Step:
        if step.request and applies(step.instruction.kind, step.request):
            return step._replace(request=step.request._replace(cycles=step.request.least_cycles, hot_turns=0))
        return step

    turn = model.busy["atomics"] / max(1e-9, sum(r.hot_turns * weight for _, weight, r in model.block.accesses()))
    blame = _blame(
        (instruction.line, weight * (request.cycles - request.least_cycles + request.hot_turns * turn))
        for instruction, weight, request in model.block.accesses()
        if applies(instruction.kind, request)
    )
    return _with_steps(model, change), blame


def bank_conflict(model: Prediction) -> Cure | None:
    cured, blame = _unhindered(model, lambda kind, request: request.space == "shared" and kind != "atomic")
    return _cured(cured, blame, "fragments" if model.work.tensor_formats else "") if blame else None


def atomic_contention(model: Prediction) -> Cure | None:
    cured, blame = _unhindered(
        model, lambda kind, request: kind == "atomic" and (request.collides or request.hot_turns > 0)
    )
    return _cured(cured, blame) if blame else None


def divergence(model: Prediction) -> Cure | None:
    excerpt = model.work.code.excerpt
    tests = splitting_tests(excerpt)
    if not tests:
        return None
    return _cured(
        _recompiled(model, sorted_by_path(excerpt, tests)), _blame((t.line, lost) for t, lost in tests.items())
    )


def float64(model: Prediction) -> Cure | None:
    def narrowed(operation: Operation) -> Operation:
        if operation.unit != "fp64":
            return operation
        kind = Op.RENAME if operation.kind is Op.CONVERSION else operation.kind
        return replace(operation, kind=kind, unit="fp32", size=min(operation.size, 4))

    in_fp64 = [(step, event) for step, event in _steps(model) if step.instruction.kind == "fp64"]
    if not in_fp64:
        return None
    cured = _recompiled(model, model.work.code.excerpt.rewritten(narrowed), fp64_flops=0)
    return _cured(cured, _blame((step.instruction.line, step.weight * step.instruction.slots) for step, _ in in_fp64))


def integer_division(model: Prediction) -> Cure | None:
    dividing = {
        id(step): (step.instruction.line, step.weight * (step.instruction.slots - 1))
        for step, event in _steps(model)
        if event.operation.kind is Op.DIVIDE_LIKE and step.instruction.kind == "int"
    }

    def change(step: Step) -> Step:
        return step._replace(instruction=step.instruction._replace(slots=1)) if id(step) in dividing else step

    blame = _blame(dividing.values())
    return _cured(_with_steps(model, change), blame) if blame else None


def repeated_load(model: Prediction) -> Cure | None:
    """What a thread loads again comes from a register. What other threads loaded first comes from one level nearer."""
    events = model.work.code.excerpt.events
    repeats = repeated_accesses(events, {step.instruction.event for step, _ in _steps(model) if step.request})
    blame: Counter[Operation] = Counter()
    programs = [list(program) for program in model.block.programs]
    for warp, program in enumerate(programs):
        for at, (instruction, weight, request) in enumerate(program):
            if request and request is not SPILL and (key := (instruction.event, warp)) in repeats:
                blame[events[instruction.event].operation] += weight * request.cycles  # type: ignore[assignment]
                if repeats[key] == "others" and request.space == "global":
                    program[at] = Step(instruction, weight, Request("shared", 1, 1))
                else:
                    program[at] = Step(instruction._replace(kind="control"), weight, None)
    if not any(operation.kind is Op.LOAD for operation in blame):
        return None
    worst = max((operation for operation in blame if operation.kind is Op.LOAD), key=blame.__getitem__)
    lines = _blame((operation.line, cycles) for operation, cycles in blame.items())
    return _cured(replace(model, block=Block(programs)), lines, str(worst.space), element=worst.text or worst.name)


def dependent_loads(model: Prediction) -> Cure | None:
    excerpt = model.work.code.excerpt
    cured = _recompiled(model, excerpt, Liberties(load_ahead=True))
    before, after = (max(map(waits_for_loads, own.block.programs), key=len) for own in (model, cured))
    return (
        _cured(cured, _blame((step.instruction.line, step.weight) for step in before))
        if len(after) < len(before)
        else None
    )


def waits_for_loads(program: list[Step]) -> list[Step]:
    """Each time that a warp stops for global memory, the load that it stops for. Loads in flight together cost one wait."""
    in_flight: set[int] = set()
    waits = []
    for position, (instruction, _, request) in enumerate(program):
        if awaited := in_flight.intersection(instruction.waits_for):
            waits.append(program[min(awaited)])
            in_flight.clear()
        if instruction.kind == "load" and request and request.space == "global":
            in_flight.add(position)
    return waits


def spill(model: Prediction) -> Cure | None:
    work = model.work
    blame = _blame((own.line, weight * r.cycles) for own, weight, r in model.block.accesses() if r.space == "local")
    if not blame:
        return None
    if model.block.spills:
        free = predict(replace(work, most_registers=None), model.card)
        cured = replace(free, block=work.code.block())
        return _cured(cured, blame, "limit", registers=model.registers, needed=work.code.registers)
    name = (
        min(name for code in work.code.warps for name in code.in_memory)
        if any(c.in_memory for c in work.code.warps)
        else ""
    )
    return _cured(_recompiled(model, work.code.excerpt, Liberties(index_by_constants=True)), blame, "index", name=name)


def low_occupancy(model: Prediction) -> Cure | None:
    found = fit(model.work, model.card, model.registers)
    if found.limits["warps"] <= model.places:
        return None
    cured = replace(model, places=found.limits["warps"])
    return _cured(
        cured,
        {},
        found.limiter,
        share=found.fraction,
        registers=found.registers,
        shared=found.shared,
        threads=found.threads,
    )


def partial_warp(model: Prediction) -> Cure | None:
    excerpt, work = model.work.code.excerpt, model.work
    fuller = excerpt.warps * WARP_SIZE / excerpt.threads
    if fuller == 1 or work.blocks == 1:
        return None
    cured = _recompiled(model, filled_up(excerpt), blocks=max(1, round(work.blocks / fuller)))
    cured = replace(cured, work=replace(cured.work, block_steps=None))
    idle = excerpt.warps * WARP_SIZE - excerpt.threads
    return Cure(cured, {}, "", {"threads": excerpt.threads, "idle": idle}, fuller)


def small_grid(model: Prediction) -> Cure | None:
    """However the work is shared out, a thread still has to go through each loop once."""
    work, sms = model.work, model.card.device.sm_count
    if work.blocks >= sms * model.places:
        return None
    cycles = max(model.spread_evenly + turnover(model.chip), model.shortest.alone)
    figures = {"blocks": work.blocks, "sms": sms, "room": sms * model.places}
    return Cure(model, {}, "", figures, seconds=model.launch_seconds + cycles / model.chip.hertz)
