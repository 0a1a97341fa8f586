"""The examples in the docs. Those of the drop-ins and the fuzzer run with their own tests."""

import re

import pytest

import docs

PAGES = ["../README.md", "api.md", "numpy.md", "library-authors.md", "performance.md"]
FRAMEWORK_PAGES = ["pytorch.md", "numba-jax.md"]


@pytest.mark.parametrize("page", PAGES + FRAMEWORK_PAGES)
def test_examples(driver, page):
    if driver.emulated and page in FRAMEWORK_PAGES:
        pytest.skip("tests/host runs these on the CPU")
    assert docs.examples(page)
    for example in docs.examples(page):
        for library in re.findall(r"^(?:import|from) (\w+)", example, re.MULTILINE):
            pytest.importorskip(library)
        docs.run_example(example)
