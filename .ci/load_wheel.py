"""Loads every binary of the installed wheel, and makes a copy. It runs on glibc 2.28.

The arguments are the words that start a program on that glibc.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

import memkind
from memkind.emulator.stand_ins import dynamic_symbols
from memkind.guard.launch import LAUNCHER

assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"
libraries = sorted(Path(memkind.__file__).parent.rglob("*.so"))
for binary in (*libraries, LAUNCHER):
    segments = ELFFile.load_from_path(binary).iter_segments()
    dynamic = next(segment for segment in segments if isinstance(segment, DynamicSegment))
    assert not {"DT_RPATH", "DT_RUNPATH"} & {tag["d_tag"] for tag in dynamic.iter_tags()}, binary
    assert "__cxa_throw" not in dynamic_symbols(binary, imported=False), binary
for library in libraries:
    ctypes.CDLL(str(library), os.RTLD_NOW)
subprocess.run([*sys.argv[1:], LAUNCHER, "--help"], check=True, stdout=subprocess.DEVNULL)

src, dst = np.arange(12).reshape(3, 4), np.zeros((4, 3), int)
memkind.copy(dst, src.T)
assert (dst == src.T).all()
print(f"{len(libraries)} libraries and the launcher load on glibc 2.28")
