"""A cache or an install that cannot be read is explained in one line."""

import ctypes
import os
import shutil
import subprocess

import pytest

from memkind.emulator import RELEASES, EmulatorError, prepare

DROP_FROM_BOUNDING_SET = 24
OVERRIDE_PERMISSIONS, READ_AND_SEARCH_ANYTHING = 1, 2
TOO_LONG = "x" * 300


def obey_permissions():
    """Makes the next program subject to file modes, even as root."""
    for capability in (OVERRIDE_PERMISSIONS, READ_AND_SEARCH_ANYTHING):
        ctypes.CDLL(None).prctl(DROP_FROM_BOUNDING_SET, *map(ctypes.c_ulong, (capability, 0, 0, 0)))


@pytest.fixture
def forbid(tmp_path, monkeypatch):
    """Makes an install and a cache that holds 6.0.2. The result takes away all access to one path of them."""
    for top in ("opt/rocm", "cache/releases/conda-6.0.2"):
        (tmp_path / top / "lib").mkdir(parents=True)
        shutil.copy(shutil.which("true"), tmp_path / top / "lib" / "libamdhip64.so.6")
    (tmp_path / "cache" / "launchers").mkdir()
    monkeypatch.setenv("MEMKIND_CACHE_DIR", str(tmp_path / "cache"))
    forbidden = []

    def take_away(path):
        forbidden.append(tmp_path / path)
        forbidden[-1].chmod(0)
        if subprocess.run(["test", "-r", forbidden[-1]], preexec_fn=obey_permissions).returncode == 0:
            pytest.skip("this user cannot give up reading everything")

    yield take_away
    for path in forbidden:
        path.chmod(0o700)


@pytest.mark.parametrize(("path", "count"), [("cache", len(RELEASES)), ("cache/releases/conda-6.0.2", 1)])
def test_list_shows_what_is_unreadable(emulate, forbid, path, count):
    forbid(path)
    result = emulate("--list", preexec_fn=obey_permissions)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("unreadable (Permission denied)") == count


@pytest.mark.parametrize(
    ("release", "path"),
    [
        ("6.0.2", "cache"),
        ("6.0.2", "cache/launchers"),
        ("6.0.2", "cache/releases/conda-6.0.2/lib"),
        ("{}/opt/rocm", "opt"),
        ("{}/opt/rocm", "opt/rocm"),
        ("{}/opt/rocm", "opt/rocm/lib/libamdhip64.so.6"),
    ],
)
def test_a_run_names_what_is_unreadable(emulate, forbid, tmp_path, release, path):
    forbid(path)
    result = emulate(release.format(tmp_path), "-c", "", preexec_fn=obey_permissions)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert line.startswith(f"memkind emulate: cannot read {tmp_path / path}")
    assert "Permission denied" in line


def test_prepare_raises_its_own_error(monkeypatch):
    with pytest.raises(EmulatorError, match=r"cannot read .*File name too long"):
        prepare(TOO_LONG)
    monkeypatch.setenv("MEMKIND_CACHE_DIR", TOO_LONG)
    with pytest.raises(EmulatorError, match=r"cannot read .*File name too long. Set MEMKIND_CACHE_DIR"):
        prepare("6.0.2")


@pytest.mark.usefixtures("forbid")
def test_a_looping_link_beside_the_library_does_no_harm(tmp_path):
    folder = tmp_path / "opt/rocm/lib"
    (folder / "libamdhip64.so").symlink_to("libamdhip64.so")
    assert prepare(folder).library == folder / "libamdhip64.so.6"


def test_a_relative_cache_in_a_deleted_folder_is_explained(emulate, tmp_path):
    environment = {**os.environ, "MEMKIND_CACHE_DIR": "cache"}
    result = emulate("--list", cwd=tmp_path, preexec_fn=tmp_path.rmdir, env=environment)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert line.startswith("memkind emulate: cannot find the cache")
