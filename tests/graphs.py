"""A fixture for the modules whose graphs copy registered memory."""

import pytest

from memkind._driver import Memory

_pages = []


@pytest.fixture(name="mirror")
def lasting_mirror(mirror):
    """ROCm 5.2 never unpins what a graph has copied, so later tests must not be given the same addresses."""

    def keeping_pages(memory, *arguments, **options):
        made = mirror(memory, *arguments, **options)
        if memory in (Memory.REGISTERED, Memory.REGISTERED_PARTS):
            _pages.append(made.block.array())
        return made

    return keeping_pages
