"""Builds the compiled parts. Everything else is declared in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

core = [
    Extension(
        f"memkind._core.{source.stem}",
        [str(source)],
        extra_compile_args=["-O2", "-g0"],
        libraries=["dl"],
    )
    for source in sorted(Path("memkind/_core").glob("*.pyx"))
]

setup(ext_modules=cythonize(core, build_dir="build", language_level=3))
