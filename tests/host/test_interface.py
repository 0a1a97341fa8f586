"""What surrounds the copies: the log, the types, the version, and the handle of a finished copy."""

import logging
import os
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

import docs
import memkind

ROOT = docs.DOCS.parent


def test_the_log_has_one_line_for_each_call(caplog):
    dst, src = np.zeros((4, 4)), np.ones((4, 4))
    memkind.copy(dst, src)
    assert not caplog.records
    with caplog.at_level(logging.DEBUG, "memkind"):
        memkind.copy2d(dst, src)
        memkind.copy_blocks(dst, src, dst_index=[3, 0, 1], src_index=[0, 0, 2])
        memkind.copy_many([dst[0, :3], dst[1:, ::2]], [src[0, :3], src[1:, :2]])
    route = f"HOST_TO_HOST, host: {memkind.plan(dst, src).reason} (waited)"
    assert caplog.record_tuples == [
        ("memkind", logging.DEBUG, f"{nbytes} bytes, {route}") for nbytes in (128, 96, 72)
    ]


def test_only_a_call_that_does_not_block_returns_a_handle():
    dst, src = np.zeros((1, 1, 1)), np.ones((1, 1, 1))
    for copy in (memkind.copy, memkind.copy3d, memkind.copy_blocks):
        assert copy(dst, src) is None
        assert copy(dst, src, blocking=False).done()
    with pytest.raises(TypeError, match="comes from a copy"):
        memkind.Pending()


@pytest.mark.parametrize(
    ("timeout", "error"), [(-1, ValueError), (float("nan"), ValueError), ("1", TypeError)]
)
def test_bad_timeouts(timeout, error):
    with pytest.raises(error):
        memkind.copy(np.zeros(1), np.ones(1), blocking=False).wait(timeout)


def test_the_version_is_the_packages_and_the_changelogs():
    assert memkind.__version__ == metadata.version("memkind")
    assert (ROOT / "CHANGELOG.md").read_text().startswith(f"# Changelog\n\n## {memkind.__version__}\n")


def test_a_type_checker_tells_operands_and_streams_from_other_things(tmp_path):
    """Under --strict, an ignore that is not needed is an error."""
    program = """if True:
        import ctypes, numpy as np, memkind
        a = np.zeros((4, 4))
        memkind.copy(a, memkind.view(a)[::-1, None, ...].T, stream=0, blocking=False).wait()
        memkind.copy2d(ctypes.c_void_p(), b"x", width=np.int8(1), height=1, stream=ctypes.c_void_p())
        memkind.copy_blocks(a, a, dst_index=range(2), src_index=np.arange(2))
        memkind.copy_blocks([a, a], (a, memkind.view(a)), dst_index=[0])
        memkind.copy_many([a, memkind.View(1, (), None, 1)], (a, bytearray()))
        memkind.copy_many(np.arange(2), [1, 2], nbytes=[1, 2])
        memkind.fill(a, 1.5, blocking=False).wait()
        memkind.fill(a, [1.5])  # type: ignore[call-overload]
        memkind.copy("x", a)  # type: ignore[call-overload]
        memkind.copy(a, None)  # type: ignore[call-overload]
        memkind.copy(a, 1.5)  # type: ignore[call-overload]
        memkind.copy(a, a, stream="s")  # type: ignore[call-overload]
        memkind.copy(a, a).wait()  # type: ignore[attr-defined]
    """
    options = ["--strict", "--follow-imports=silent", f"--cache-dir={tmp_path}", "--config-file="]
    result = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "-c", program], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("variable", ["CC", "CXX"])
def test_a_missing_compiler_takes_one_line(variable):
    """These extras have never been set up, so the script has to build."""
    variables = {**os.environ, variable: "absent-compiler -O2"}
    result = subprocess.run(
        ["bash", "scripts/setup", "absent"], cwd=ROOT, env=variables, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.count("\n") == 1
    assert "install absent-compiler" in result.stderr
