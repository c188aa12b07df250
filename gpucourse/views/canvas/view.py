"""A View is one way to draw several subjects of one type."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, TypeVar

from gpucourse.text.language import joined, tr
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Scene, together

Subject = TypeVar("Subject")
Labels = Sequence[str] | None


@dataclass(frozen=True)
class View(Generic[Subject]):
    draw: Callable[[Sequence[Subject], Labels, Mapping[str, Any]], Picture]
    options: tuple[str, ...] = ()


def one_scene_each(
    scene: Callable[Concatenate[Subject, ...], Scene],
    common_options: Callable[[Sequence[Subject]], Mapping[str, Any]] = lambda subjects: {},
    note: Callable[[Sequence[Subject]], str] = lambda subjects: "",
    is_estimate: Callable[[Subject], bool] = lambda subject: False,
) -> View[Subject]:
    """`common_options` gives what the scenes must agree on, such as a scale. `note` ends the caption."""

    def draw(subjects: Sequence[Subject], labels: Labels, options: Mapping[str, Any]) -> Picture:
        options = {**common_options(subjects), **options}
        scenes = [scene(subject, **options) for subject in subjects]
        for own, subject in zip(scenes, subjects, strict=True):
            if is_estimate(subject):
                own.label(tr("Estimate"))
                own.caption = joined([tr("From an estimate, in which only some blocks ran."), own.caption])
        whole = together(scenes, labels)
        whole.caption = joined([whole.caption, note(subjects)]).rstrip()
        return Picture.of(whole)

    return View(draw, tuple(inspect.signature(scene).parameters)[1:])


def one_chart_for_all(chart: Callable[[Sequence[Subject], Sequence[str]], Picture]) -> View[Subject]:
    return View(lambda subjects, labels, options: chart(subjects, labels or [""] * len(subjects)))
