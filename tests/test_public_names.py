"""No public name lacks an example. pytest runs the examples themselves."""

import doctest
import inspect
from importlib import import_module
from pathlib import Path

import pytest

from gpucourse.site.api_reference import modules_listed_in

MODULES = [
    *modules_listed_in((Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")),
    "gpucourse.kernels.gradient",
]


@pytest.mark.parametrize("module", list(map(import_module, MODULES)), ids=lambda module: module.__name__)
def test_every_public_name_has_an_example(module):
    for name in module.__all__:
        thing = getattr(module, name)
        # doctest sees neither numba's module nor inside a kernel, so the module that offers them has the example.
        documented = module if name == "cuda" or hasattr(thing, "py_func") else thing
        assert doctest.DocTestParser().get_examples(inspect.getdoc(documented) or ""), name
