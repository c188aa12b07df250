"""Lanes that are at one point of the kernel, with their registers. Groups part at a branch and merge after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes, Layout, PackedLayout
from gpucourse.simt.program import Register


@dataclass(slots=True)
class Group:
    """No array in a register is ever changed in place, so two groups can share them."""

    lanes: Lanes
    values: dict[Register, Value]

    def part(self, lanes: Lanes) -> "Group":
        return Group(lanes, self.values.copy())


def merge(groups: Sequence[Group], live: Sequence[Register], everyone: Lanes, unpack: bool = False) -> Group:
    """One group with the lanes of all, and their `live` registers."""
    parts = [group.lanes for group in groups]
    layout = parts[0].layout
    if unpack or any(part.layout is not layout for part in parts):
        layout = layout.whole
    if len(groups) == 1 and layout is parts[0].layout:
        return groups[0]
    values = {register: _merged([group.values[register] for group in groups], parts, layout) for register in live}
    return Group(_union(parts, layout, everyone), values)


def _union(parts: Sequence[Lanes], layout: Layout, everyone: Lanes) -> Lanes:
    """If the parts once split from these very lanes, give that object, so that its patterns are found again."""
    count = sum(part.count for part in parts)
    if everyone.count == count and everyone.layout is layout:
        return everyone
    nearest = None
    for ancestor in _ancestry(parts[0]):
        if all(ancestor in _ancestry(part) for part in parts):
            if ancestor.count == count and ancestor.layout is layout:
                return ancestor
            nearest = nearest or ancestor
    masks: list[Value] = [part.mask if part.layout is layout else part.present.reshape(layout.shape) for part in parts]
    return Lanes(layout, reduce(np.logical_or, masks), nearest, count)


def _ancestry(lanes: Lanes | None) -> Iterator[Lanes]:
    while lanes:
        yield lanes
        lanes = lanes.parent


def _merged(values: Sequence[Value], parts: Sequence[Lanes], layout: Layout) -> Value:
    """One value in which each part's lanes have their own. If no part changed it, it keeps its small shape."""
    first = values[0]
    same_layout = all(part.layout is layout for part in parts)
    if all(value is first for value in values) and (same_layout or _is_uniform(first)):
        return first
    if isinstance(first, tuple):
        return tuple(_merged(items, parts, layout) for items in zip(*values, strict=True))
    if not any(value.ndim for value in values) and all(value.tobytes() == first.tobytes() for value in values):
        return first
    if same_layout:
        result = first
        for value, part in zip(values[1:], parts[1:], strict=True):
            assert part.mask is not None
            result = np.where(part.mask, value, result)
        return result
    originals = [part.layout.original(value) for value, part in zip(values, parts, strict=True)]
    if originals[0] is not None and all(original is originals[0] for original in originals):
        return originals[0]
    result = np.zeros(layout.size, first.dtype)
    for value, part in zip(values, parts, strict=True):
        result[part.ids] = part.flat(value) if value.ndim else value
    return result.reshape(layout.shape)


def _is_uniform(value: Value) -> bool:
    return all(map(_is_uniform, value)) if isinstance(value, tuple) else not value.ndim


def pack(group: Group, live: Sequence[Register]) -> Group:
    """The same threads, in a layout that has no others."""
    lanes = group.lanes
    layout = PackedLayout(lanes.layout.whole, lanes.ids)
    values = {register: _packed(group.values[register], lanes, layout) for register in live}
    return Group(Lanes(layout, parent=lanes), values)


def _packed(value: Value, lanes: Lanes, layout: PackedLayout) -> Value:
    if isinstance(value, tuple):
        items = tuple(_packed(item, lanes, layout) for item in value)
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if not value.ndim:
        return value
    result = lanes.flat(value)
    layout.remember_original(result, lanes.layout.original(value))
    return result
