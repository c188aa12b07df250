"""The views of a trace, and the budgets, on a card whose warps have 64 lanes."""

import numpy as np
import pytest
from support import kernel_of, quiet_trace

from gpucourse import gpu, show
from gpucourse.authoring import efficient, sectors_per_request
from gpucourse.exercises.focus import Focus
from gpucourse.views.canvas.scene import Box, Stroke, Text
from gpucourse.views.canvas.style import BLUE
from gpucourse.views.catalog import TRACE_VIEWS
from gpucourse.views.traces import bank_map, line_table, race_map, sector_map, tree_map, warp_rows, warp_steps, work_map

SHARED = "i, tile = cuda.threadIdx.x, cuda.shared.array(4096, float32)\n"
REDUCTION = SHARED + "tile[i] = a[i]\ncuda.syncthreads()\nif i < 40:\n    tile[i] += tile[i + 40]"


def wide_trace(body, threads):
    return quiet_trace(
        kernel_of("a", body), (1, threads), np.zeros(128, np.float32), gpu=gpu("A100").changed(warp_size=64)
    )


def texts(shapes):
    return [shape.text for shape in shapes if isinstance(shape, Text)]


@pytest.mark.parametrize("view", TRACE_VIEWS)
def test_every_view_stays_inside_its_picture(view):
    scene = show(wide_trace(REDUCTION, 80), view=view)._drawing
    rights = [shape.x + shape.width if isinstance(shape, Box) else shape.x for shape in scene.still]
    assert max(rights) <= scene.width and max(shape.y for shape in scene.still) <= scene.height


def test_steps():
    scene = warp_steps.scene(wide_trace("i = cuda.grid(1)\nif i < 40:\n    a[i] = 1\nelse:\n    a[i] = 2", 64))
    live = [box for box in scene.frames[0].shapes if isinstance(box, Box) and box.fill == BLUE]
    assert [64 * box.width / warp_steps.LANES_WIDTH for box in live] == [64, 64, 40, 24]
    assert "75% of its lanes" in scene.caption


def test_warps():
    scene = warp_rows.scene(wide_trace("a[cuda.grid(1)] = 1", 80))
    assert "2 warps, and 48 lanes" in scene.caption
    assert {"100%", "25%"} <= set(texts(scene.shapes))
    empty = [box for box in scene.shapes if isinstance(box, Box) and box.hatched and box.x >= warp_rows.LEFT]
    assert sum(box.width for box in empty if box.height == warp_rows.ROW - 3) == 48 * warp_rows.CELL


def test_sectors():
    (frame,) = sector_map.scene(wide_trace("a[cuda.grid(1)] = 1", 64)).frames
    assert len({shape.x for shape in frame.shapes if isinstance(shape, Stroke)}) == 64
    assert "8 sectors, 100% used" in texts(frame.shapes)


@pytest.mark.parametrize("index", ["i", "2 * i", "32 * i", "i % 32", "0"])
def test_banks_draw_the_wavefronts_that_the_engine_counts(index):
    t = wide_trace(f"{SHARED}tile[{index}] = 1", 64)
    assert f" in {t.counters.shared_store_wavefronts} wavefront" in bank_map.scene(t).frames[0].sentence


def test_the_other_views_count_warps_of_64():
    t = wide_trace(REDUCTION, 80)
    assert "40 lanes in 1 warp" in texts(tree_map.scene(t).shapes)
    assert "64 to a row" in work_map.scene(t, most_steps=9).caption
    assert {"warp 0 writes", "warp 1 writes"} <= set(texts(race_map.scene(t).shapes))
    assert "warp 1 reads" not in texts(race_map.scene(t).shapes)
    assert line_table.columns_of(t)[1].full == 64


def test_budgets_and_their_pictures():
    t = wide_trace("i = cuda.grid(1)\nif i < 32:\n    a[i] = 1", 64)
    assert efficient(1).measure(t).focus.thread == 32
    assert sectors_per_request(4).measure(wide_trace("a[cuda.grid(1)] = 1", 64)).value == 8
    assert "Lane 40 of warp 0" in Focus("steps", block=0, thread=40).picture(t).caption
