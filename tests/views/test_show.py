"""nbval does not compare pictures, so these test the shapes behind them."""

import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from support import kernel_of, quiet_trace

from gpucourse import figures, gpu, occupancy, roofline, show, timeline, trace
from gpucourse.collectives import Schedule, Transfer, schedule
from gpucourse.views.canvas.scene import Box, Stroke, Text
from gpucourse.views.canvas.style import BLUE, RED
from gpucourse.views.catalog import SCHEDULE_VIEWS, TRACE_VIEWS
from gpucourse.views.collectives import steps as collective_steps
from gpucourse.views.model import scheduler_chart
from gpucourse.views.traces import line_table, thread_map, warp_steps

BRANCHY = "i = cuda.grid(1)\nif i % 32 < 5:\n    a[i] = 1\nelse:\n    a[i] = 2"


def test_the_steps_view_draws_the_live_lanes():
    scene = warp_steps.scene(trace(kernel_of("a", BRANCHY))[1, 32](np.zeros(32)))
    live = [
        32 * box.width / warp_steps.LANES_WIDTH
        for box in scene.frames[0].shapes
        if isinstance(box, Box) and box.fill == BLUE
    ]
    assert live == [32, 32, 5, 27]
    assert "diverges" in scene.frames[scene.key_frame].sentence


def sentences(body, threads=32, size=32, **options):
    scene = warp_steps.scene(
        quiet_trace(kernel_of("a", f"i = cuda.grid(1)\n{body}"), (1, threads), np.zeros(size)), **options
    )
    return [frame.sentence for frame in scene.frames]


@pytest.mark.parametrize("bound", [16, 32])  # part of a warp, and one warp of two
def test_threads_do_not_rejoin_after_a_divergent_barrier(bound):
    *_, barrier, after = sentences(f"if i < {bound}:\n    cuda.syncthreads()\na[i] = 1", 64, 64, warp=0)
    assert "Only part of the block" in barrier
    assert "may never get here" in after and "rejoined" not in after


def test_only_the_iteration_in_which_a_barrier_diverges_is_blamed():
    said = sentences("for k in range(1 + i // 16):\n    cuda.syncthreads()\na[i] = 1")
    blamed = [sentence for sentence in said if "Only part of the block" in sentence]
    assert len(blamed) == 1 and "16 of the 32" in blamed[0]


@pytest.mark.parametrize(
    ("body", "splits", "rejoins"),
    [
        ("if i < 16:\n    a[i] = 2\ncuda.syncthreads()\na[i] = 1", 1, 1),
        ("if i < 16:\n    return\na[i] = 1\na[i] += 1", 1, 0),
        ("while i > 29:\n    i -= 1\na[cuda.grid(1)] = i", 2, 1),
        ("for k in range(2):\n    if i == k:\n        break\n    a[i] += 1\na[i] += 1", 2, 1),
    ],
)
def test_the_player_tells_each_split_and_each_rejoining(body, splits, rejoins):
    text = " ".join(sentences(body))
    assert (text.count("diverges"), text.count("rejoined")) == (splits, rejoins) and "barrier" not in text


def test_a_line_that_cannot_be_shown_is_mentioned():
    t = trace(kernel_of("a", BRANCHY))[1, 32](np.zeros(32))
    assert "no step on line 99" in show(t, line=99).caption
    assert "Line 99 is not among" in show(t, view="lines", line=99).caption
    assert "line 5" not in show(t, line=5).caption


def test_the_races_view_draws_the_block_that_is_asked_for():
    body = "i, s = cuda.threadIdx.x, cuda.shared.array(32, float32)\ns[i] = 1\nif cuda.blockIdx.x == 0:\n    a[i] = s[31 - i]"
    t = quiet_trace(kernel_of("a", body), (2, 32), np.zeros(32))
    assert "Crosses mark" in show(t, view="races").caption
    assert "None of these accesses race" in show(t, view="races", block=1).caption


@pytest.mark.parametrize("ranks", [8, 12, 16, 32, 64])
@pytest.mark.parametrize("algorithm", ["nhr", "pipeline"])
def test_partners_are_numbered(algorithm, ranks):
    scene = show(schedule("allgather", algorithm, ranks), view="partners")._drawing
    assert len({shape.text for shape in scene.shapes if isinstance(shape, Text) and shape.text.isdigit()}) >= 4


@pytest.mark.parametrize(
    ("ranks", "options", "message"),
    [
        (32, {"buffers": np.ones((32, 32))}, "buffers= needs the grid"),
        (4, {"op": "max"}, "needs buffers="),
        (65, {"rank": 3}, "up to 64 ranks"),
        (65, {"chunk": 3, "view": "partners"}, "up to 64 ranks"),
    ],
)
def test_an_option_that_cannot_be_drawn_is_refused(ranks, options, message):
    with pytest.raises(ValueError, match=message):
        show(schedule("allreduce", "ring", ranks), **options)


def test_a_list_of_messages_is_whole_or_says_that_it_is_cut():
    everyone = [Transfer(src, dst, [src]) for src in range(32) for dst in range(32) if src != dst]
    for step, options, listed in [(everyone[:128], {}, 128), (everyone, {}, 128), (everyone, {"rank": 5}, 62)]:
        frame = collective_steps.scene(Schedule("allgather", 32, [step]), **options).frames[1]
        texts = [shape.text for shape in frame.shapes if isinstance(shape, Text)]
        assert sum(bool(re.match(r"\d+ → ", text)) for text in texts) == listed
        assert any("Only 128 of the 992" in text for text in texts) == (step is everyone and not options)


def test_the_staircases_have_the_cards_warp_size():
    figure = show(occupancy(gpu("A100").changed(warp_size=64), threads=128))._drawing
    narrow_warps = show(occupancy("A100", threads=128))._drawing
    first_steps = [own.axes[0].collections[0].get_paths()[0].get_extents() for own in (figure, narrow_warps)]
    assert [(step.x0 + step.x1) / 2 for step in first_steps] == [64, 32]


def test_the_threads_view_joins_threads_to_their_elements():
    t = quiet_trace(kernel_of("a, out", "i = cuda.grid(1)\nout[i] = a[3 - i % 4]"), (1, 5), np.zeros(4), np.zeros(4))
    arrows = [shape for shape in thread_map.scene(t).shapes if isinstance(shape, Stroke) and shape.y != shape.y2]
    assert [round((arrow.x - arrow.x2) / 44) for arrow in arrows if arrow.color == BLUE] == [3, 1, -1, -3, -1]
    assert sum(arrow.color == RED for arrow in arrows) == 1


def test_the_grid_shows_real_partial_sums():
    scene = collective_steps.scene(schedule("reducescatter", "ring", 3), buffers=[[1] * 3, [10] * 3, [100] * 3])
    texts = [{shape.text for shape in frame.shapes if isinstance(shape, Text)} for frame in scene.frames]
    assert {"11", "101", "110"} <= texts[1] and "111" not in texts[1] and "111" in texts[2]


def test_the_scheduler_row_is_as_full_as_its_label_says():
    a = np.zeros(1024)
    scene = scheduler_chart.scene(timeline(trace(kernel_of("a", BRANCHY))[1, 1024](a)), (0, 1200))
    label = next(shape for shape in scene.shapes if isinstance(shape, Text) and shape.text.endswith("% busy"))
    bars = [b for b in scene.shapes if isinstance(b, Box) and b.y + b.height == label.y + 8]
    share = sum(bar.width * bar.height for bar in bars[1:]) / (bars[0].width * bars[0].height)
    assert 100 * share == pytest.approx(int(label.text.partition("%")[0]), abs=3)


@pytest.mark.parametrize("view", TRACE_VIEWS)
@pytest.mark.parametrize("configuration", [(1, 1), (2, 1024), ((2, 2, 2), (3, 4, 5)), (1, (1, 200))])
def test_odd_launches_give_a_bounded_picture(view, configuration):
    body = "i = cuda.grid(1)\nfor k in range(300):\n    a[i % 7] + k"
    picture = show(trace(kernel_of("a", body))[configuration](np.zeros(7)), view=view)
    width, height = Image.open(io.BytesIO(picture.png)).size
    assert width <= 1720 and height <= 2400 and len(picture.html) < 600_000
    assert picture.caption and picture.alt


@pytest.mark.parametrize("ranks", [1, 2, 16, 17, 64, 65, 200])
def test_schedules_of_any_size(ranks):
    picture = show(schedule("allreduce", "ring", ranks))
    assert bool(picture.player) == (1 < ranks <= 64)
    assert len(picture.html) < 600_000


@pytest.mark.parametrize("view", [view for view in SCHEDULE_VIEWS if view != "trees"])
@pytest.mark.parametrize("ranks", [1, 6, 16, 40])
def test_two_algorithms_together(view, ranks):
    picture = show(schedule("allgather", "nhr", ranks), schedule("allgather", "pipeline", ranks), view=view)
    width, height = Image.open(io.BytesIO(picture.png)).size
    assert width <= 1720 and height <= 2400


@pytest.mark.parametrize("ranks", [1, 6, 16, 32])
def test_the_trees_view_draws_trees_and_refuses_the_rest(ranks):
    width, height = Image.open(io.BytesIO(show(*[schedule("allreduce", "tree", ranks)] * 2, view="trees").png)).size
    assert width <= 1720 and height <= 2400
    for other in [schedule("allgather", "nhr", ranks), schedule("allreduce", "tree", 33)]:
        with pytest.raises(ValueError, match="for up to 32 ranks"):
            show(other, view="trees")


def test_source_stays_text():
    hostile = "</script><img src=x onerror=alert(1)> $x$ 你好"
    picture = show(trace(kernel_of("a", f"label = '{hostile}'\na[0] = 1"))[1, 1](np.zeros(1)))
    assert picture.html.count("</script>") == 2 and picture.html.count("<img") == 1
    film = json.loads(re.search('json">(.*?)</script>', picture.html)[1])
    assert any("</script><img" in str(shape) for shape in film["pages"][0]["pool"])


def test_saving_never_overwrites(tmp_path):
    picture = figures.bit_layouts()
    picture.save(tmp_path / "bits.PNG")
    assert (tmp_path / "bits.PNG").read_bytes() == picture.png
    with pytest.raises(FileExistsError):
        picture.save(tmp_path / "bits.PNG")


def test_mistakes_say_what_show_takes():
    t = trace(kernel_of("a", BRANCHY))[40, 32](np.zeros(1280))
    for attempt, error, message in [
        (lambda: show(np.zeros(3)), TypeError, "Trace, Timeline"),
        (lambda: show(trace(kernel_of("", "pass"))), TypeError, "Launch it first"),
        (lambda: show(t, view="pie"), ValueError, "steps, threads"),
        (lambda: show(t, wrap=1), TypeError, "block, warp"),
        (lambda: show(t, warp=1), ValueError, "from 0 to 0"),
        (lambda: show(t, block=3), ValueError, r"sample_blocks=\[3\]"),
    ]:
        with pytest.raises(error, match=message):
            attempt()


def test_the_steps_view_prefers_a_diverging_warp_to_the_one_at_the_guard():
    body = "i = cuda.grid(1)\nif i < a.size:\n    a[i] += 1\n    a[i] *= 2\n    if i == 40:\n        a[i] = 0"
    assert "warp 1 of" in show(trace(kernel_of("a", body))[1, 96](np.zeros(65))).alt
    assert "warp 2 of block 1" in show(quiet_trace(kernel_of("a", "a[cuda.grid(1)] = 1"), (2, 96), np.zeros(170))).alt


@pytest.mark.parametrize("statements", range(42, 47))
def test_the_line_table_says_that_it_is_cut_only_if_a_line_is_missing(statements):
    body = "a[0] += 1\n" * (statements - 1) + "a[0] = 98765"
    scene = line_table.scene(trace(kernel_of("a", body))[1, 1](np.zeros(1)), most_steps=1)
    last_is_drawn = any("98765" in shape.text for shape in scene.shapes if isinstance(shape, Text))
    assert ("Only the first" in scene.caption) != last_is_drawn


def test_a_picture_says_when_it_leaves_something_out():
    t = trace(kernel_of("a", "for k in range(3000):\n    a[cuda.grid(1)] += 1"))[1, 1024](np.zeros(1024))
    assert "later steps are missing" in show(t, view="work").caption
    assert "missing" not in show(t, view="lines").caption
    body = "i, tile = cuda.grid(1), cuda.shared.array(1024, float32)\nfor k in range(30):\n    tile[i] = a[i]\n"
    late = trace(kernel_of("a", body + "tile[32 * i] = a[32 * i]"))[1, 32](np.zeros(1024))
    for view in ["sectors", "banks"]:
        picture = show(late, view=view)
        assert "Of 31 requests" in picture.caption and "Request 31 of 31" in picture.html
    places = [roofline(late)] * 8
    assert show(*places).png != show(*places[:7]).png
    assert "lies beyond" in show(roofline(trace(kernel_of("a", "a[0] = 1"))[1, 1](np.zeros(1)))).caption
