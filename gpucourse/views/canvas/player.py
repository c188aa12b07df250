"""What the player needs: pages as JSON, and the scripts that show them in a web page or in a notebook."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from numbers import Integral, Real
from typing import Any

from gpucourse.text.language import language, tr, tr_as, tr_label
from gpucourse.views.canvas.scene import Disc, Scene, Shape, Stroke, Text
from gpucourse.views.canvas.still import arrowhead

Page = dict[str, Any]
NARROWEST = 0.9  # of a picture's own width


def asset(name: str) -> str:
    return (files("gpucourse.views.canvas") / name).read_text(encoding="utf-8")


def _encode(shape: Shape, looks: dict[tuple[object, ...], int]) -> list[object]:
    """Thousands of shapes differ only in position and text, so the rest is written once, and they give its number."""
    fields: list[object] = [round(field, 1) if isinstance(field, float) else field for field in shape]
    if isinstance(shape, Text):
        fields.pop()  # the player has no use for `is_heading`
    if isinstance(shape, Stroke):
        fields[Stroke._fields.index("arrow")] = (
            " ".join(f"{x:.1f},{y:.1f}" for x, y in arrowhead(shape)) if shape.arrow else ""
        )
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
    return _script_safe(
        {"controls": listed, "pages": pages, "words": words, "narrowest": NARROWEST, "lang": language()}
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
    return f'<script type="application/json">{data}</script><script>{{{asset("player.js")}{start}}}</script>'


def for_a_notebook(data: str, caption: str, alt: str, width: float) -> str:
    if data:
        packed = base64.b64encode(zlib.compress(data.encode())).decode()
        hide = 'nodes.forEach((node) => (node.closest(".jp-OutputArea-child") ?? node).style.display = "none")'
        use = f"(...nodes) => {hide}"
        rest = f'{asset("player.js")}unpacked("{packed}").then((data) => buildPlayer(host, data));'
    else:
        look = _script_safe({"alt": alt, "className": "gpucourse-art", "style": f"min-width:{NARROWEST * width:.0f}px"})
        use = f'(image) => Object.assign(image, {look}).parentElement.classList.add("gpucourse-scroll")'
        rest = ""
    call = f"withStill(host, {_script_safe(caption)}, {_script_safe(asset('picture.css'))}, {use});"
    # Jupyter's classic notebook passes a jQuery object, and Colab passes nothing.
    host = 'globalThis.google?.colab ? document.body.appendChild(document.createElement("div")) : element[0] ?? element'
    return f"{{const host = {host};\n{asset('still.js')}{call}\n{rest}}}"
