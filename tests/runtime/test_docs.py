"""The examples in the docs and in help(). Those of the drop-ins and the fuzzer run with their own tests."""

import doctest
import inspect
import os
import re

import numpy as np
import pytest

import docs
import memkind
from memkind import compat

PAGES = ["api.md", "numpy.md", "library-authors.md", "recipes.md"]
FRAMEWORK_PAGES = ["../README.md", "pytorch.md", "numba-jax.md"]


@pytest.mark.parametrize("page", PAGES + FRAMEWORK_PAGES)
def test_examples(driver, page):
    if driver.emulated and page in FRAMEWORK_PAGES:
        pytest.skip("tests/host runs these on the CPU")
    assert docs.examples(page)
    for example in docs.examples(page):
        for library in re.findall(r"^(?:import|from) (\w+)", example, re.MULTILINE):
            pytest.importorskip(library)
        docs.run_example(example)
    compat.uninstall()


@pytest.mark.parametrize("name", sorted(set(memkind.__all__) - {"__version__"}))
def test_the_example_in_each_public_names_help(driver, name):
    public = getattr(memkind, name)
    names = {"memkind": memkind, "np": np, "os": os}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (failed, attempted > 0) == (0, True)
    parameters = inspect.signature(public).parameters if callable(public) and name.islower() else ()
    assert set(parameters) <= set(re.findall(r"\w+", public.__doc__.partition("Example:")[0]))
