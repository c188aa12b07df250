"""No public name lacks an example. pytest runs the examples themselves."""

import doctest
import inspect
import pkgutil
from importlib import import_module

import pytest

import gpucourse


def public_modules():
    names = [found.name for found in pkgutil.walk_packages(gpucourse.__path__, "gpucourse.")]
    modules = [gpucourse, *(import_module(name) for name in names if not name.endswith(("__main__", "preload")))]
    return [module for module in modules if hasattr(module, "__all__")]


@pytest.mark.parametrize("module", public_modules(), ids=lambda module: module.__name__)
def test_every_public_name_has_an_example(module):
    for name in module.__all__:
        thing = getattr(module, name)
        # doctest sees neither numba's module nor inside a kernel, so the module that offers them has the example.
        documented = module if name == "cuda" or hasattr(thing, "py_func") else thing
        assert doctest.DocTestParser().get_examples(inspect.getdoc(documented) or ""), name
