"""Where a verdict points, and the picture that shows it."""

from typing import Any, NamedTuple

from gpucourse.exercises.results import Verdict
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.text.language import tr
from gpucourse.views import Picture
from gpucourse.views.catalog import TRACE_VIEWS
from gpucourse.views.dispatch import draw


class Focus(NamedTuple):
    view: str
    block: int | None = None
    thread: int | None = None
    line: int | None = None

    def picture(self, t: Trace) -> Picture:
        warp = None if self.thread is None else self.thread // t.warp_size
        given = {"block": self.block, "warp": warp, "line": self.line}
        options: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None and name in TRACE_VIEWS[self.view].options
        }
        picture = draw(t, view=self.view, **options)
        if "warp" in options and self.thread is not None and self.block is not None:
            who, lane = t.launch.name_thread(self.thread, self.block), self.thread % t.warp_size
            picture.caption = tr(
                "Lane {lane} of warp {warp} is {who}. {caption}", lane=lane, warp=warp, who=who, caption=picture.caption
            )
        return picture


class Judgment(NamedTuple):
    """A verdict, and where to look if it failed. With no focus, the exercise's own picture shows it."""

    verdict: Verdict
    focus: Focus | None
    lines: tuple[Line, ...] = ()  # that a broken budget blames
    causes: tuple[str, ...] = ()  # the kinds of advice that would help to meet it
