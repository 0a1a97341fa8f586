"""Reads the examples in the docs, so that tests can run them."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"

_PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def examples(page):
    """The ```python blocks of a page, given as its name under docs/ ("cupy.md") or as an absolute path."""
    return _PYTHON_BLOCK.findall((DOCS / page).read_text(encoding="utf-8"))


def run_example(source):
    """Runs a block as a script of its own, in this process."""
    exec(compile(source, "<example>", "exec"), {"__name__": "__main__"})
