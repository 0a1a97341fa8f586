"""Builds the compiled parts. Everything else is declared in pyproject.toml."""

import os
import shlex
import shutil
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

AGENT = Path("memkind/emulator/agent")
GUARD = Path("memkind/guard/native")
HEADER = Path("memkind/include/memkind.h")
KERNEL_ARGUMENTS = Path("memkind/_core/kernels/arguments.h")
UNROLLED = ["-O3", "-funroll-loops"]

for variable in ("CC", "CXX"):
    compiler = shlex.split(os.environ.get(variable) or sysconfig.get_config_var(variable))[0]
    if not shutil.which(compiler):
        raise SystemExit(
            f"memkind needs a C and C++ compiler: install {compiler}, or name another in {variable}"
        )

core = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=[str(HEADER.parent), str(KERNEL_ARGUMENTS.parent)],
        depends=[str(HEADER), str(KERNEL_ARGUMENTS)],
        # The loops that pack rows are in `execution`.
        extra_compile_args=["-g0", "-fno-plt", *(UNROLLED if source.parent.name == "execution" else ["-O2"])],
        libraries=["dl"],
    )
    for source in sorted(Path("memkind").rglob("*.pyx"))
]

# Not a Python module: a plain shared library that the emulator loads in place of ROCm's HSA runtime.
agent = Extension(
    "memkind.emulator._agent",
    [str(AGENT / "agent.cpp")],
    depends=sorted(map(str, AGENT.rglob("*.*"))),
    language="c++",
    extra_compile_args=["-std=c++17", "-O1", "-g0", "-fvisibility=hidden", "-pthread"],
    extra_link_args=[
        "-pthread",
        "-Wl,-soname,libhsa-runtime64.so.1",
        f"-Wl,--version-script={AGENT / 'exports.map'}",
    ],
    libraries=["dl"],
)

# Plain libraries too. They are C, since preloading libstdc++ would change which one a program gets.
guard = [
    Extension(
        f"memkind.guard._{name}",
        [str(GUARD / f"{name}.c")],
        include_dirs=[str(HEADER.parent)],
        depends=[str(HEADER), *sorted(map(str, GUARD.iterdir()))],
        define_macros=[("_GNU_SOURCE", "1")],
        extra_compile_args=["-std=gnu11", "-O2", "-g0", "-fvisibility=hidden"],
        libraries=["dl"],
    )
    for name in ("preload", "exports")
]

directives = {"language_level": 3, "infer_types": True, "auto_pickle": False, "autotestdict": False}

setup(
    ext_modules=[agent, *guard, *cythonize(core, build_dir="build", compiler_directives=directives)],
    options={"build_ext": {"parallel": os.cpu_count()}},
)
