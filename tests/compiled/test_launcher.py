"""memkind-guard, and `memkind guard`, which hands over to it: how they start a program."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from memkind import MemkindError
from memkind.guard import launch

ENV = shutil.which("env")
NATIVE = (str(Path(sysconfig.get_path("scripts"), "memkind-guard")),)
THROUGH_PYTHON = (sys.executable, "-m", "memkind", "guard")
each_way = pytest.mark.parametrize("guard", [NATIVE, THROUGH_PYTHON], ids=["native", "python"])


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    return result.returncode, result.stdout, result.stderr


def variables(*command, **options):
    status, output, errors = run(*command, ENV, **options)
    assert (status, errors) == (0, "")
    return dict(line.split("=", 1) for line in output.splitlines())


@pytest.mark.parametrize("setup", ["", "trap '' PIPE XFSZ INT HUP CHLD", "exec <&- 7</dev/null", "umask 27"])
def test_the_process_is_as_env_leaves_it(setup):
    def state(*starter):
        shell = "bash", "-c", f'{setup}\nexec "$@"', "bash", *starter
        return [
            run(*shell, "grep", "-E", "^(SigIgn|SigBlk|Umask)", "/proc/self/status"),
            run(*shell, "ls", "/proc/self/fd"),
        ]

    expected = state(ENV)
    assert all(status == 0 and output for status, output, _ in expected)
    assert state(*NATIVE) == expected


def test_a_service_that_ignores_sigpipe_survives_it():
    service = *NATIVE, "sh", "-c", "kill -PIPE $$; echo alive"
    assert run(*service)[0] == -signal.SIGPIPE
    assert run("sh", "-c", "trap '' PIPE; exec \"$@\"", "sh", *service) == (0, "alive\n", "")


def test_pythons_variables_are_the_programs(tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError")
    given = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": "/no/such/python"}
    assert given.items() < variables(*NATIVE, env=given).items()


@each_way
@pytest.mark.parametrize(
    ("program", "status"),
    [("./plain", 5), ("plain", 5), ("./data", 126), ("data", 126), ("/", 126), ("./plain/x", 126),
     ("./orphan", 127), ("absent", 127)],
)  # fmt: skip
def test_a_program_is_found_and_started_as_by_env(guard, program, status, tmp_path):
    """`plain` is a script with no #! line."""
    files = {"plain": ('echo "$0" "$@"; exit 5', 0o755), "data": ("", 0o644), "orphan": ("#!/absent", 0o755)}
    for name, (text, mode) in files.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(mode)
    options = {"cwd": tmp_path, "env": {"PATH": str(tmp_path)}}
    expected = run(ENV, program, "--quiet", "", **options)[:2]
    assert run(*guard, "--", program, "--quiet", "", **options)[:2] == expected
    assert expected[0] == status


@each_way
def test_a_signal_is_the_programs(guard):
    assert run(*guard, "sh", "-c", "kill -TERM $$")[0] == -signal.SIGTERM


@each_way
def test_the_environment_gains_only_what_the_guard_needs(guard):
    found = variables(*guard, env={"A": "b=c", "LD_PRELOAD": "libm.so.6", "MEMKIND_GUARD_QUIET": "1"})
    own, library = found.pop("LD_PRELOAD").split(":")
    assert (own, Path(library).name) == ("libm.so.6", "libmemkind-guard.so")
    assert found == {"A": "b=c", "ASAN_OPTIONS": "verify_asan_link_order=0"}


@each_way
def test_options_override_their_variables(guard, tmp_path):
    (folder := tmp_path / "100%h").mkdir()
    options = "--observe", "--observe", "--as=7.2.4", "--log", "%p.log", "--quiet"
    found = variables(*guard, *options, cwd=folder, env={"MEMKIND_GUARD_MODE": "strict"})
    settings = [found[f"MEMKIND_GUARD_{name}"] for name in ("MODE", "AS", "LOG", "QUIET")]
    assert settings == ["observe", "7.2.4", f"{tmp_path}/100%%h/%p.log", "1"]


def test_only_memkind_guard_has_a_python_for_a_py_file(tmp_path):
    (tmp_path / "script.py").write_text("import sys; print(sys.argv[1:])")
    assert run(*THROUGH_PYTHON, "--quiet", "script.py", "-x", cwd=tmp_path) == (0, "['-x']\n", "")
    assert run(*NATIVE, "./script.py", cwd=tmp_path)[0] == 126


@each_way
def test_the_help(guard):
    status, output, _ = run(*guard, "--help")
    assert (status, "%h is the host" in output) == (0, True)


@each_way
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "give a PROGRAM"),
        (["--quiet", ""], 2, "give a PROGRAM"),
        (["no\x1bsuch"], 127, r"cannot run 'no\x1bsuch'"),
        (["\x9b" * 2000], 126, r"cannot run '\xc2\x9b"),
        (["--quiet", "--\x1b", "true"], 2, r"'--\x1b' is no option"),
        (["-xy", "true"], 2, "'-xy' is no option"),
        (["--strict=1", "true"], 2, "is no option"),
        (["--strict", "--observe", "true"], 2, "not allowed with"),
        (["--as", "7.2", "true"], 2, "add --observe"),
        (["--observe", "--as", "7.2\n", "true"], 2, r"'7.2\x0a' is no version"),
        (["--log=", "true"], 2, "need a value"),
        (["--log"], 2, "need a value"),
        (["--log", "--strict", "true"], 2, "need a value"),
    ],
)
def test_what_cannot_be_run(guard, arguments, status, message):
    actual, output, errors = run(*guard, *arguments)
    assert (actual, output, message in errors) == (status, "", True)
    assert errors.removesuffix("\n").isprintable()


def test_python_callers_get_the_launchers_refusal():
    with pytest.raises(MemkindError, match=r"^'seven' is no version"):
        launch.guarded({}, MODE="observe", AS="seven")


def copied(folder, *files):
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    return folder / launch.LAUNCHER.name


def test_an_installation_in_an_awkward_folder(tmp_path):
    files = launch.LAUNCHER, launch.built_library("guard")
    _, maps, errors = run(copied(tmp_path / "with space", *files), "cat", "/proc/self/maps")
    assert ("with space/libmemkind-guard.so" in maps, errors) == (True, "")
    status, _, errors = run(copied(tmp_path / "with:colon", *files), "true")
    assert (status, "cannot preload" in errors) == (2, True)


def test_a_link_finds_the_library_and_a_lone_copy_refuses(tmp_path):
    os.symlink(NATIVE[0], tmp_path / "link")
    assert "libmemkind-guard.so" in run(tmp_path / "link", "cat", "/proc/self/maps")[1]
    status, output, errors = run(copied(tmp_path / "alone", launch.LAUNCHER), "echo", "unguarded")
    assert (status, output, "libmemkind-guard.so: No such file" in errors) == (2, "", True)
