"""The API reference: the docstring of each public name, for the modules that its page lists."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module

PAGE = "api.md"


def modules_listed_in(page: str) -> list[str]:
    return re.findall(r"(?m)^\| `(gpucourse[\w.]*)` \|", page)


def directives(page: str) -> str:
    """For Sphinx's autodoc. A name that several modules offer stands under the first."""
    seen: list[object] = []
    return "".join(part for module in modules_listed_in(page) for part in _section(module, seen))


def _section(name: str, seen: list[object]) -> Iterator[str]:
    module = import_module(name)
    yield f"\n\n## `{name}`\n\n```{{eval-rst}}\n"
    for member in module.__all__:
        value = getattr(module, member)
        if value in seen:
            continue
        seen.append(value)
        if inspect.isclass(value):
            yield f".. autoclass:: {name}.{member}\n   :members:\n\n"
        elif inspect.isfunction(inspect.unwrap(value)):
            yield f".. autofunction:: {name}.{member}\n\n"
    yield "```\n"
