"""Runs `memkind doctor` for the tests, and describes machines to its checks."""

import json
import os
import subprocess
import sys

import emulated

from memkind.doctor.model import Gpu, Library, System

COMMAND = ("-m", "memkind", "doctor")


def run(*arguments, env=None):
    """Outside the emulator."""
    environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    command = [sys.executable, *COMMAND, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def report(release, *arguments, self_test=False, **options):
    """The JSON report from inside the emulator, checked against the exit status."""
    flags = ("--json",) if self_test else ("--json", "--no-self-test")
    child = emulated.run(release, [*COMMAND, *flags, *arguments], **options)
    assert child.returncode in (0, 1), child.stderr
    found = json.loads(child.stdout)
    assert found["healthy"] == (child.returncode == 0) == (not found["problems"])
    return found


def problems(found, check):
    """One check's problems in a JSON report, each as one text."""
    return [f"{each['message']} {each['remedy']}" for each in found["problems"] if each["check"] == check]


def complaints(section):
    return [f"{problem.message} {problem.remedy}" for problem in section.problems]


def system(*architectures, hidden=(), platform="hip", version=(6, 4, 0), **environment):
    """A survey's result. `hidden` holds the ordinals of GPUs that the runtime does not show."""
    gpus = [Gpu("GPU", name, f"0000:0{n}:00.0", n) for n, name in enumerate(architectures)]
    for device, gpu in enumerate(gpu for gpu in gpus if gpu.ordinal not in hidden):
        gpu.device = device
    runtime = Library(platform, "/lib/runtime.so", version=version, gpus=gpus)
    return System([runtime], runtime, environment)


def install(folder, name, version, files):
    """Lays out a wheel in `folder`. `files` maps paths to bytes."""
    information = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    information.mkdir()
    (information / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (information / "RECORD").write_text("".join(f"{path},,\n" for path in files))
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
