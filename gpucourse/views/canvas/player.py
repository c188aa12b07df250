"""What the player needs: pages as JSON, and the scripts that show them in a web page or in a notebook."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from numbers import Integral, Real
from typing import Any

from gpucourse.text.language import language, tr, tr_as, tr_label
from gpucourse.views.canvas.scene import Box, Disc, Scene, Shape, Stroke, Text
from gpucourse.views.canvas.still import BARB_RADIANS
from gpucourse.views.canvas.style import NARROW_WIDTH

Page = dict[str, Any]
# A picture shrinks to this share of its width, where its smallest text is 9 pixels high. Then it is laid out anew.
MIN_SCENE_SCALE, MIN_CHART_SCALE = 0.9, 0.75


def asset(name: str) -> str:
    return (files("gpucourse.views.canvas") / name).read_text(encoding="utf-8")


def _player_script() -> str:
    return asset("narrow.js") + asset("player.js")


def _encode(shape: Shape, looks: dict[tuple[object, ...], int]) -> list[object]:
    """Thousands of shapes differ only in position and text, so the rest is written once, and they give its number."""
    fields: list[object] = [round(field, 1) if isinstance(field, float) else field for field in shape]
    if isinstance(shape, Text):
        fields.pop()  # the player has no use for `is_heading`
    fields = [int(field) if isinstance(field, bool) else field for field in fields]
    own = 3 if isinstance(shape, Text | Disc) else 4  # x, y and a text or a radius; or x, y and two more measures
    look = (type(shape).__name__, *fields[own:])
    return [looks.setdefault(look, len(looks)), *fields[:own]]


def page_of(scene: Scene) -> Page:
    pool: dict[tuple[type, Shape], int] = {}  # frames share most of their shapes, so each is written once
    frames = [
        {"sentence": sentence, "shapes": [pool.setdefault((type(shape), shape), len(pool)) for shape in shapes]}
        for sentence, shapes in scene.frames
    ]
    looks: dict[tuple[object, ...], int] = {}
    return {
        "height": scene.height,
        "start": scene.key_frame,
        "always": [_encode(shape, looks) for shape in scene.shapes],
        "pool": [_encode(shape, looks) for _, shape in pool],
        "looks": list(looks),
        "frames": frames,
        "narrow_below": MIN_SCENE_SCALE * scene.width,
        "bands": [
            band._asdict() | {"stretches": [stretch._asdict() for stretch in band.stretches]}
            for band in scene.narrow_layout
        ],
    }


def programme(pages: Sequence[Page], controls: Mapping[str, Sequence[object]]) -> str:
    """The pages are in the order in which the last control changes fastest."""
    words = {
        "back": tr_as("in the player", "Back"),
        "play": tr("Play"),
        "pause": tr("Pause"),
        "next": tr_as("in the player", "Next"),
        "step": tr_as("in the player", "Step"),
        "help": tr("Step player. The left and right arrow keys step, and the space bar plays."),
    }
    listed = [
        {"name": name, "values": list(map(written, values)), "ordered": all(map(_is_number, values))}
        for name, values in controls.items()
    ]
    fields = {kind.__name__: kind._fields for kind in (Box, Disc, Stroke, Text)}
    return _script_safe(
        {"controls": listed, "pages": pages, "words": words, "fields": fields, "barb": BARB_RADIANS, "lang": language()}
    )


def written(value: object) -> str:
    if _is_number(value):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:,.12g}"
    if isinstance(value, str):
        return tr_label(str(value))
    return str(getattr(value, "__name__", None) or getattr(value, "name", value))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _script_safe(value: object) -> str:
    """No "<" may remain, or a kernel's source could close the script element."""
    return json.dumps(value, separators=(",", ":"), default=lambda number: number.item()).replace("<", "\\u003c")


def for_a_page(data: str) -> str:
    """It goes inside a <figure>, and replaces the rest of what is there."""
    start = """for (const data of document.querySelectorAll('figure.gpucourse > script[type="application/json"]')) {
      const figure = data.parentElement;
      figure.replaceChildren(figure.querySelector("style"));
      buildPlayer(figure, JSON.parse(data.textContent));
    }"""
    return f'<script type="application/json">{data}</script><script>{{{_player_script()}{start}}}</script>'


def for_a_notebook(data: str, caption: str, alt: str, narrow_chart: str = "") -> str:
    """With no `data` the still stays, and its `narrow_chart` takes its place where there is little room."""
    if data:
        packed = base64.b64encode(zlib.compress(data.encode())).decode()
        hide = 'nodes.forEach((node) => (node.closest(".jp-OutputArea-child") ?? node).style.display = "none")'
        use = f"(...nodes) => {hide}"
        rest = f'{_player_script()}unpacked("{packed}").then((data) => buildPlayer(host, data));'
    else:
        chart = {"alt": alt, "png": narrow_chart, "narrowWidth": NARROW_WIDTH, "minScale": MIN_CHART_SCALE}
        use = f"(image) => fitChart(image, {_script_safe(chart)})"
        rest = ""
    call = f"withStill(host, {_script_safe(caption)}, {_script_safe(asset('picture.css'))}, {use});"
    # Jupyter's classic notebook passes a jQuery object, and Colab passes nothing.
    host = 'globalThis.google?.colab ? document.body.appendChild(document.createElement("div")) : element[0] ?? element'
    return f"{{const host = {host};\n{asset('still.js')}{call}\n{rest}}}"
