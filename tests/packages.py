"""Installs real packages for the tests. Some conflict, so each has a folder in the cache."""

import dataclasses
import functools
import os
import shlex
import subprocess
import sys
import sysconfig
import warnings

import emulated
import pytest

from memkind.emulator import cache, debian


@dataclasses.dataclass(frozen=True)
class Stub:
    """A library that a wheel links and the tests never call. Its functions do nothing."""

    soname: str
    version: str | None = None
    functions: tuple[str, ...] = ()

    def build(self, folder, scratch):
        source, versions = scratch / "stub.c", scratch / "stub.map"
        source.write_text("".join(f"void {name}(void) {{}}\n" for name in self.functions))
        versions.write_text(f"{self.version or ''} {{ global: *; }};\n")
        compiler = shlex.split(os.environ.get("CC", "cc"))
        options = ["-shared", "-fPIC", f"-Wl,-soname,{self.soname}", f"-Wl,--version-script,{versions}"]
        subprocess.run([*compiler, *options, source, "-o", folder / self.soname], check=True)


@dataclasses.dataclass(frozen=True)
class Package:
    """`requirements` lists all that is needed but NumPy, which must stay the one that memkind uses."""

    name: str
    requirements: tuple[str, ...]
    stubs: tuple[Stub, ...] = ()

    def __str__(self):
        return self.name


HIP_PYTHON_7 = Package("hip-python-7.2.2", ("hip-python==7.2.2.562.43",))
HIP_PYTHON_10 = Package(
    "hip-python-10.0.0",
    tuple(f"{name}==10.0.0.0.1.2" for name in ("hip-python", "rocm-bindings-hip", "rocm-bindings-core")),
)
CUPY = Package(
    "cupy-rocm-14.2.0",
    ("cupy-rocm-7-0==14.2.0",),
    (
        Stub("librocfft.so.0"),
        Stub("libroctracer64.so.4", "ROCTRACER_4.0", ("roctracer_start", "roctracer_stop")),
    ),
)
PYARROW_21 = Package("pyarrow-21.0.0", ("pyarrow==21.0.0",))  # its DLPack capsules are legacy ones
CUPY_RELEASE = "7.2.4"  # the wheel links libamdhip64.so.7

_STUB_FOLDER = "stub-libraries"


class _PipError(Exception):
    pass


def _folder(package):
    return cache.root() / "test-packages" / f"{package}-{sysconfig.get_config_var('SOABI')}"


def _install(package, folder, scratch):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"]
    result = subprocess.run([*pip, "--target", folder, *package.requirements], capture_output=True, text=True)
    if result.returncode:
        raise _PipError(result.stderr.strip().rpartition("\n")[2])
    (folder / _STUB_FOLDER).mkdir()
    for stub in package.stubs:
        stub.build(folder / _STUB_FOLDER, scratch)


@functools.cache
def _why_unavailable(package):
    try:
        cache.ensure(_folder(package), functools.partial(_install, package))
    except _PipError as error:
        return f"{package} IS NOT TESTED: pip cannot install it: {error}"
    return None


def require(package):
    """The folder that holds `package`, installed first if need be. Skips loudly, or under CI fails."""
    if reason := _why_unavailable(package):
        if os.environ.get("CI", "").lower() in ("true", "1"):
            pytest.fail(reason, pytrace=False)
        warnings.warn(reason, stacklevel=2)
        pytest.skip(reason)
    return _folder(package)


def from_debian(suite, package):
    """The folder into which one Debian package has been unpacked, without its dependencies."""

    def fetch(folder, scratch):
        apt = debian._Suite(suite, debian._archive(), scratch)
        subprocess.run(["apt-get", "-c", apt._settings, "-qq", "download", package], cwd=scratch, check=True)
        debian._run("dpkg-deb", "--extract", next(scratch.glob("*.deb")), folder)

    return cache.ensure(cache.root() / "libraries" / f"{suite}-{package}", fetch)


def environment(package):
    """The variables with which a child imports `package`."""
    folder = require(package)
    additions = {"PYTHONPATH": folder, "LD_LIBRARY_PATH": folder / _STUB_FOLDER}
    searches = {
        name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)]))
        for name, path in additions.items()
    }
    # hip-python 10 would prefer an installed ROCm to the emulated one, so it is shown a folder with none.
    return {**searches, "ROCM_PATH": str(folder)}


def run(package, release, python_arguments, **options):
    """As `emulated.run`, with `package` importable. The child must succeed; returns what it printed."""
    result = emulated.run(release, python_arguments, env=environment(package), **options)
    assert result.returncode == 0, f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result.stdout
