"""Starts emulated processes for the tests."""

import dataclasses
import functools
import io
import os
import struct
import subprocess
import warnings
from pathlib import Path

import pytest

from memkind.emulator import Machine, ReleaseUnavailableError, cache, prepare
from memkind.emulator.launcher import AGENT_NAME, SECOND_AGENT_NAME, Launcher
from memkind.emulator.releases import CATALOGUE
from memkind.guard.launch import guarded

TESTS = Path(__file__).parent
PYTEST = ("-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "timeout", "-p", "no:cacheprovider")
# Each generation of machine code, with a release that knows it, and the default one on every release.
OTHER_TARGETS = (("6.3.3", "gfx942"), ("6.0.2", "gfx1030"), ("6.1.0", "gfx1100"), ("6.3.3", "gfx1201"))
TARGETS = (*((release, "gfx90a") for release in CATALOGUE), *OTHER_TARGETS)
_MACHINE_FIELDS = {field.name for field in dataclasses.fields(Machine)}


@functools.cache
def _why_unavailable(release):
    try:
        prepare(release)
    except ReleaseUnavailableError as error:
        return f"ROCm {release} IS NOT TESTED: {error}"
    return None


def require(release):
    """Fetches `release`, or skips loudly. Under CI, only a release from a rolling suite may skip."""
    if reason := _why_unavailable(release):
        if os.environ.get("CI", "").lower() in ("true", "1") and not CATALOGUE[release].rolling:
            pytest.fail(reason, pytrace=False)
        warnings.warn(reason, stacklevel=2)
        pytest.skip(reason)


def quickest():
    """For tests that any release suits. Older ones compile their kernels again in every process."""
    return "6.3.3" if _why_unavailable("7.2.4") else "7.2.4"


def run(release, arguments, *, native=False, guard=False, env=None, timeout=600, **options):
    """Runs Python, or a `native` executable, on `release` and captures its output as text.

    The child can import from tests/. `env` is added to the environment, and None there removes a variable.
    `options` are fields of `Machine`, or else arguments of `subprocess.run`.
    """
    require(release)
    machine = Machine(**{name: options.pop(name) for name in _MACHINE_FIELDS & options.keys()})
    launch = prepare(release, machine)
    environment = {
        name: str(value) for name, value in {**launch.env, **(env or {})}.items() if value is not None
    }
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [environment.get("PYTHONPATH"), str(TESTS)]))
    options = {"capture_output": True, "text": True, **options}
    command = [*(launch.native if native else launch.python), *arguments]
    environment = guarded(environment) if guard else environment
    return subprocess.run(command, env=environment, timeout=timeout, **options)


def _bound_to_second_agent(image):
    """Gives HSA another name and symbol version in a library, so that it cannot bind to the first agent."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.hash import ELFHashTable

    def hash_of(version):
        return struct.pack("<I", ELFHashTable.elf_hash(version))

    names = {AGENT_NAME.encode(): SECOND_AGENT_NAME.encode(), b"ROCR_1": b"ROCR_2"}
    hashes = {hash_of("ROCR_1"): hash_of("ROCR_2")}
    replacements = {".dynstr": names, ".gnu.version_r": hashes, ".gnu.version_d": hashes}
    patched = bytearray(image)
    for section in ELFFile(io.BytesIO(image)).iter_sections():
        place = slice(section["sh_offset"], section["sh_offset"] + section["sh_size"])
        for old, new in replacements.get(section.name, {}).items():
            patched[place] = patched[place].replace(old, new)
    return patched


def second_runtime(release=None, *, shared_hsa):
    """The path of a copy of `release`'s libamdhip64, which a process emulating `release` can also load.

    It uses the first one's HSA library, or one of its own. Inside an emulated process, `release` defaults
    to the running one.
    """
    release = release or os.environ["MEMKIND_EMULATED_RELEASE"]
    require(release)
    launch = prepare(release)
    launcher = Launcher(Path(launch.python[0]).parents[1])

    def fill(folder, scratch):
        image = launch.library.read_bytes()
        (folder / launch.library.name).write_bytes(image if shared_hsa else _bound_to_second_agent(image))
        if not shared_hsa:
            (scratch / "agent").write_bytes(_bound_to_second_agent(launcher.agent.read_bytes()))
            (scratch / "agent").replace(launcher.agent.with_name(SECOND_AGENT_NAME))

    folder = launcher.folder / ("second-runtime" if shared_hsa else "second-runtime-with-hsa")
    return cache.ensure(folder, fill) / launch.library.name
