"""Compiles the programs of these tests. Each binary links a stub, so that it runs on every release."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import emulated
import packages

import memkind

PROGRAMS = Path(__file__).parent / "programs"
EXAMPLES = emulated.TESTS.parent / "examples"
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror")


class Builder:
    def __init__(self, folder):
        self.folder = folder
        sources = "".join(path.read_text() for path in [*PROGRAMS.iterdir(), EXAMPLES / "lacpy.cpp"])
        functions = tuple(set(re.findall(r"\bhip[A-Z]\w+", sources)))
        packages.Stub("libamdhip64.so", functions=functions).build(folder, folder)
        self.link_hip = (f"-L{folder}", "-lamdhip64")

    def __call__(self, name, *arguments, cpp=False):
        """Arguments that name a file in `programs` are that file."""
        compiler = shlex.split(os.environ.get("CXX", "c++") if cpp else os.environ.get("CC", "cc"))
        standard = "-std=c++11" if cpp else "-std=c99"
        arguments = [PROGRAMS / each if (PROGRAMS / each).is_file() else each for each in arguments]
        options = [
            standard,
            *STRICT,
            "-pthread",
            f"-I{memkind.get_include()}",
            f"-Wl,-rpath-link,{self.folder}",
        ]
        subprocess.run([*compiler, *options, *arguments, "-ldl", "-o", self.folder / name], check=True)
        return self.folder / name


def amd_headers():
    """The options for AMD's own headers of ROCm 5.7.1."""
    emulated.require("5.7.1")
    return (
        "-D__HIP_PLATFORM_AMD__",
        "-isystem",
        str(packages.from_debian("trixie", "libamdhip64-dev") / "usr/include"),
    )
