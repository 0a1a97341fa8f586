"""The native package, as the maintainer of a CMake, pkg-config or Fortran project uses it."""

import os
import re
import shlex
import shutil
import subprocess

import emulated
import pytest

import memkind
from compiled.building import EXAMPLES, PROGRAMS, STRICT
from compiled.test_header import native, preprocessed
from memkind.emulator import prepare
from memkind.emulator.stand_ins import dynamic_symbols

ROOT = emulated.TESTS.parent
RELEASE = "6.0.2"


def run(program, *arguments, **variables):
    if not shutil.which(program) and os.environ.get("CI", "").lower() not in ("true", "1"):
        pytest.skip(f"{program} is not installed")
    result = subprocess.run([program, *arguments], env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Built with no C++ compiler and no Python. Then it is moved, and its build folder deleted."""
    work = tmp_path_factory.mktemp("native")
    settings = "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", "-DCMAKE_INSTALL_LIBDIR=lib64"
    run("cmake", "-S", ROOT, "-B", work / "build", *settings, CXX="absent", CFLAGS=shlex.join(STRICT))
    run("cmake", "--build", work / "build")
    run("cmake", "--install", work / "build", "--prefix", work / "first")
    shutil.rmtree(work / "build")
    return (work / "first").rename(work / "moved")


def pkg_config(prefix, *options):
    return shlex.split(run("pkg-config", *options, "memkind-hip", PKG_CONFIG_PATH=prefix / "lib64/pkgconfig"))


def test_the_library_exports_the_headers_public_functions(prefix):
    public = set(re.findall(r"\b(memkind_\w+[^\W_])\(", preprocessed("").stdout))
    exported = dynamic_symbols(prefix / "lib64/libmemkind-hip.so", imported=False)
    assert "memkind_memcpy2d" in public
    assert {name for name in exported if not name.startswith("_")} == public


@pytest.mark.parametrize("way", ["find_package", "add_subdirectory", "FetchContent"])
def test_a_cmake_project(way, request, tmp_path):
    emulated.require(RELEASE)
    if way == "find_package":
        folder = request.getfixturevalue("prefix") / "lib64/cmake/memkind-hip"
        finding = f'find_package(memkind-hip {memkind.__version__} REQUIRED PATHS "{folder}" NO_DEFAULT_PATH)'
    elif way == "add_subdirectory":
        finding = f'add_subdirectory("{ROOT}" memkind EXCLUDE_FROM_ALL)'
    else:
        finding = f"""
            include(FetchContent)
            FetchContent_Declare(memkind-hip SOURCE_DIR "{ROOT}")
            FetchContent_MakeAvailable(memkind-hip)"""
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        {finding}
        foreach(target hip shared)
            add_executable(${{target}} "{PROGRAMS / "unlinked.c"}")
            target_link_libraries(${{target}} PRIVATE memkind::${{target}})
        endforeach()
    """)
    built = tmp_path / "build"
    run("cmake", "-S", tmp_path, "-B", built, CXX="absent")
    run("cmake", "--build", built, "--target", "hip", "shared")
    for target in ("hip", "shared"):
        assert native(RELEASE, built / target, prepare(RELEASE).library) == "3\n0\nabc\n"
        assert ("memkind_memcpy" in dynamic_symbols(built / target, imported=True)) == (target == "shared")


@pytest.mark.parametrize("compiler", ["cc -xc", "c++ -xc++ -DMEMKIND_SHARED"])
def test_pkg_config(prefix, compiler, tmp_path):
    assert pkg_config(prefix, "--modversion") == [memkind.__version__]
    source, program = tmp_path / "source", tmp_path / "program"
    source.write_text("#include <memkind.h>\nint main(void) { return memkind_memset(0, 0, 0); }")
    run(*compiler.split(), *STRICT, source, *pkg_config(prefix, "--cflags", "--libs"), "-o", program)
    hip_error_not_initialized = 3
    result = subprocess.run(program, env={"LD_LIBRARY_PATH": prefix / "lib64"})
    assert result.returncode == hip_error_not_initialized


def test_the_library_cannot_follow_the_per_thread_stream():
    result = preprocessed("", "-DMEMKIND_SHARED", "-DHIP_API_PER_THREAD_DEFAULT_STREAM")
    assert (result.returncode, "Use the header alone" in result.stderr) == (1, True)


def test_the_fortran_example(prefix, build):
    program = build.folder / "fortran"
    options = "-std=f2018", "-Wall", "-Wextra", "-Werror", *pkg_config(prefix, "--libs"), *build.link_hip
    run("gfortran", EXAMPLES / "tile_upload.f90", *options, "-o", program)
    for release in (RELEASE, emulated.quickest()):
        assert native(release, program, env={"LD_LIBRARY_PATH": prefix / "lib64"}) == "The tile is right.\n"


def test_the_guard(prefix, build):
    emulated.require(RELEASE)
    launch = prepare(RELEASE)
    job = *launch.native, build("tile_upload", EXAMPLES / "tile_upload.c", *build.link_hip)
    options = {"env": launch.env | {"PATH": ""}, "capture_output": True, "text": True}
    raw = subprocess.run(job, **options)
    guarded = subprocess.run([prefix / "bin/memkind-guard", *job], **options)
    assert (raw.stdout.split()[-1], guarded.stdout.split()[-1]) == ("WRONG.", "right.")
    assert "corrected 1 call of hipMemcpy2D" in guarded.stderr
