"""When each unit of a core is busy, and with which buffer."""

from collections.abc import Sequence

from gpucourse.accelerators.cores import UNITS, Core
from gpucourse.text.language import later, tr
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.bands import plot
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading
from gpucourse.views.canvas.style import FAINT, GREY, MARGIN, WHITE, WIDTH, hue, tint

LEFT, RIGHT, TOP, ROW = 84, WIDTH - MARGIN - 70, 38, 26
NAMES = dict(zip(UNITS, [later("copy in"), later("compute"), later("copy out")], strict=True))


def common_options(cores: Sequence[Core]) -> dict[str, Sequence[Core]]:
    return {"scale_with": cores}


def scene(core: Core, scale_with: Sequence[Core] = ()) -> Scene:
    if not core.instructions:
        raise ValueError(tr("This core has not run anything yet. Use its copy_in, compute and copy_out first."))
    scale = (RIGHT - LEFT) / max(other.cycles for other in [core, *scale_with])
    end, bottom = LEFT + core.cycles * scale, TOP + len(UNITS) * ROW
    title = tr(
        "{buffers}: {cycles:,} cycles, {moved:,} bytes moved",
        buffers=counted(len(core.buffers), "buffer"),
        cycles=core.cycles,
        moved=core.bytes_moved,
    )
    shapes: list[Shape] = [heading(title)]
    for row, unit in enumerate(UNITS):
        y = TOP + row * ROW
        shapes += [Text(LEFT - 8, y + 11, tr(NAMES[unit]), 11, "end"), Box(LEFT, y, end - LEFT, 22, FAINT)]
        for instruction in core.instructions:
            if instruction.unit != unit:
                continue
            x, width = LEFT + instruction.start * scale, (instruction.end - instruction.start) * scale
            shapes.append(Box(x, y, width, 22, tint(hue(instruction.buffer), 0.5), WHITE if width > 3 else ""))
            if width > 12:
                shapes.append(Text(x + width / 2, y + 11, str(instruction.buffer), 10, "middle"))
        shapes.append(Text(end + 6, y + 11, tr("{share:.0%} busy", share=core.utilization(unit)), 11))
    shapes.append(Text(LEFT, bottom + 8, tr("time →"), 11, color=GREY))
    caption = tr(
        "Modelled, for an invented core. Each box is one instruction, with the number and colour of its buffer."
    )
    return Scene(WIDTH, bottom + 22, shapes, caption).when_narrow(plot(28, bottom + 22, LEFT, RIGHT))
