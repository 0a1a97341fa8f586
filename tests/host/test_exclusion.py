"""With no GIL, every way into the engine must take its lock. Threads would show a gap only now and then."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest

import memkind.compat

CORE = Path(__file__).parents[2] / "memkind" / "_core"
FUNCTION = re.compile(r"^( *)def (\w+)\(.*\n(?:\n|\1 .*\n)*", re.MULTILINE)
NEEDS_NO_LOCK = {  # they touch only their own object
    "api/pinning.pxi": {"pinned", "__cinit__", "__call__"},
    "execution/batches.pxi": {"__init__", "__dealloc__"},
    "execution/groups.pxi": {"__dealloc__"},
    "execution/jobs.pxi": {"__cinit__"},
    "execution/pending.pxi": {"__init__"},
}


@pytest.mark.parametrize(
    "path", sorted([*CORE.glob("api/*.pxi"), *CORE.glob("execution/*.pxi")]), ids=lambda path: path.name
)
def test_what_python_can_call_takes_the_lock(path):
    functions = FUNCTION.finditer(path.read_text())
    unlocked = {found[2] for found in functions if "with cython.critical_section(engine())" not in found[0]}
    assert unlocked == NEEDS_NO_LOCK.get(str(path.relative_to(CORE)), set())


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_importing_memkind_leaves_the_gil_off():
    assert memkind.compat.install
    assert not sys._is_gil_enabled()
