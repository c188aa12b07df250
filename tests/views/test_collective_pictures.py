"""Can a reader follow a collective? These test the shapes behind the pictures."""

import re

import numpy as np
import pytest
from matplotlib.textpath import TextPath

from gpucourse import check, show
from gpucourse.collectives import Schedule, Transfer, schedule
from gpucourse.views.canvas.scene import Box, Stroke, Text
from gpucourse.views.canvas.style import BLUE, GREEN, PURPLE, RED
from gpucourse.views.collectives import partners, steps
from gpucourse.views.collectives.messages import chunk_list


def texts(shapes):
    return [shape.text for shape in shapes if isinstance(shape, Text)]


def messages(frame):
    return [text for text in texts(frame.shapes) if re.match(r"\d+ → ", text)]


def arrows(frame):
    return [shape for shape in frame.shapes if isinstance(shape, Stroke) and shape.arrow]


def ring(ranks, copies_in=None):
    """A ReduceScatter, in one step of which rank 1 may copy where it should add."""
    return [
        [Transfer(r, (r + 1) % ranks, [(r - 1 - k) % ranks], reduce=(k + 1, r) != (copies_in, 1)) for r in range(ranks)]
        for k in range(ranks - 1)
    ]


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
@pytest.mark.parametrize("ranks", [7, 9])
def test_whole_numbers_keep_their_digits_and_fit_their_cells(ranks, dtype):
    buffers = [np.full(ranks, 10**rank, dtype) for rank in range(ranks)]
    scene = steps.scene(schedule("allreduce", "ring", ranks), buffers=buffers)
    assert {"1" * ranks, "1" * (ranks - 1) + "0"} <= {text for frame in scene.frames for text in texts(frame.shapes)}
    sums = [shape for shape in scene.frames[-1].shapes if isinstance(shape, Text) and shape.text == "1" * ranks]
    assert len(sums) == ranks**2
    assert TextPath((0, 0), sums[0].text, size=sums[0].size).get_extents().width < sums[1].x - sums[0].x - 6


def test_the_partners_of_a_ring_are_two_pictures_and_not_thirty():
    scene = partners.scene(schedule("allreduce", "ring", 16))
    assert {"steps 1 to 15", "steps 16 to 30", "1/16 of the vector"} <= set(texts(scene.shapes))
    assert "up to" not in scene.caption and "a row is a sender" in scene.caption
    assert not [shape for shape in scene.shapes if isinstance(shape, Stroke) and shape.arrow], "the key has marks too"


@pytest.mark.parametrize("view", ["steps", "partners"])
def test_the_caption_names_the_real_limit(view):
    assert "up to" not in show(schedule("allreduce", "nhr", 64), view=view).caption
    assert "up to 64 ranks" in show(schedule("allreduce", "nhr", 65), view=view).caption


@pytest.mark.parametrize("group_size", [2, 4, 6])
def test_a_pipeline_is_no_tangle_and_its_two_kinds_of_link_differ(group_size):
    plain = schedule("allgather", "pipeline", 12, group_size=group_size)
    frames = steps.scene(plain).frames
    assert max(len(arrows(frame)) for frame in frames) <= 24
    colors = {s.color if isinstance(s, Stroke) else s.fill for s in frames[1].shapes if isinstance(s, Stroke | Box)}
    assert {GREEN, PURPLE} <= colors


@pytest.mark.parametrize("ranks", [12, 64])
@pytest.mark.parametrize("followed", [{"rank": 3}, {"chunk": 5}])
def test_one_rank_or_one_chunk_can_be_followed(ranks, followed):
    whole = schedule("allreduce", "nhr", ranks)
    for step, frame in zip(whole.steps, steps.scene(whole, **followed).frames[1:], strict=True):
        wanted = [t for t in step if followed.get("rank") in (t.src, t.dst) or followed.get("chunk") in t.chunks]
        assert [text.partition(":")[0] for text in messages(frame)] == [f"{t.src} → {t.dst}" for t in wanted]
    with pytest.raises(ValueError, match=f"0 to {ranks - 1}"):
        show(whole, **dict.fromkeys(followed, ranks))


@pytest.mark.parametrize("ranks", [32, 64])
@pytest.mark.parametrize("algorithm", ["nhr", "hdr"])
def test_who_sends_to_whom_is_drawn_for_many_ranks(algorithm, ranks):
    whole = schedule("allreduce", algorithm, ranks)
    for step, frame in zip(whole.steps, steps.scene(whole).frames[1:], strict=True):
        table, *boxes = [shape for shape in frame.shapes if isinstance(shape, Box)]
        cell = table.width / ranks
        marks = [(round((b.y - table.y) / cell), round((b.x - table.x) / cell), b.fill) for b in boxes]
        assert marks == [(t.src, t.dst, BLUE if t.reduce else GREEN) for t in step]
        assert len(messages(frame)) == len(step)


@pytest.mark.parametrize("ranks", [6, 8])
@pytest.mark.parametrize("algorithm", ["ring", "nhr", "nb"])
def test_every_message_is_listed_with_its_chunks(algorithm, ranks):
    whole = schedule("allgather", algorithm, ranks)
    for step, frame in zip(whole.steps, steps.scene(whole).frames[1:], strict=True):
        assert messages(frame) == [f"{t.src} → {t.dst}: {chunk_list(whole, t.chunks)}" for t in step]
        assert len(arrows(frame)) == len(step)


def test_long_lists_of_chunks_are_shortened_and_never_inside_a_number():
    whole = schedule("allgather", "ring", 64)
    lists = [(3, 4), (3, 4, 5), (1, 3, 5, 7), range(1, 32, 2), (0, 2, 1, 3)]
    assert [chunk_list(whole, c) for c in lists] == ["3, 4", "3–5", "1, 3, 5, 7", "1, 3, …, 31", "0, 2, 1, 3"]
    for first in [1, 10]:
        chunks = [first, *range(20, 64)]
        [text] = messages(steps.scene(Schedule("broadcast", 2, [[Transfer(0, 1, chunks)]], chunks=64)).frames[1])
        assert re.fullmatch(rf"0 → 1: {first}, (\d\d, )+…", text)


@pytest.mark.parametrize(("ranks", "step"), [(4, 1), (4, 2), (4, 3), (24, 9)])
def test_a_copy_where_an_add_belongs_opens_at_its_step(ranks, step):
    scene = steps.scene(Schedule("reducescatter", ranks, ring(ranks, copies_in=step)))
    frame = scene.frames[scene.key_frame]
    assert scene.key_frame == step and f"In step {step}, rank 1 copies" in frame.sentence
    assert [text for text in messages(frame) if "✗" in text] == [f"1 → 2: {(1 - step) % ranks} ✗"]
    red = [a for a in arrows(frame) if a.color == RED] + [b for b in frame.shapes if getattr(b, "fill", "") == RED]
    assert len(red) == 1
    assert {"combine (+)", "copy", "at fault"} <= set(texts(scene.shapes))


def test_a_check_takes_a_schedule_and_draws_its_fault():
    assert check("14-reduce-scatter", lambda p: Schedule("reducescatter", p, ring(p)))
    result = check("14-reduce-scatter", lambda p: Schedule("reducescatter", p, ring(p, copies_in=2)))
    assert "In step 2, rank 1 copies" in result.reason and "wrong in step 2" in result.draw().caption
