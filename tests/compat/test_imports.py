"""The package where a library, or a runtime, is missing or broken."""

import os
import subprocess
import sys

import packages
import pytest

WITHOUT_LIBRARIES = "import sys; sys.modules.update(hip=None, cupy=None)\n"


def python(script, **variables):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_importing_the_package_imports_no_library():
    script = "import sys, memkind.compat; print(sorted({'hip', 'rocm', 'cupy'} & sys.modules.keys()))"
    assert python(script, **packages.environment(packages.HIP_PYTHON_10)).stdout == "[]\n"


def test_importing_the_drop_in_loads_no_runtime():
    script = "from memkind.compat import hip; print('amdhip64' in open('/proc/self/maps').read())"
    assert packages.run(packages.HIP_PYTHON_10, "6.0.2", ["-c", script]) == "False\n"


def test_without_a_runtime_a_copy_raises_as_hip_python_does():
    variables = packages.environment(packages.HIP_PYTHON_10)
    if python("import memkind; memkind.runtime()", **variables).returncode == 0:
        pytest.skip("this machine has a runtime")
    call = "import hip; hip.hipMemcpy(bytearray(1), b'1', 1, hip.hipMemcpyKind.hipMemcpyDefault)"
    native, drop_in = (
        python(f"from {package} {call}", **variables).stderr.splitlines()[-1]
        for package in ("hip", "memkind.compat")
    )
    assert native.startswith("RuntimeError")
    assert drop_in == native


@pytest.mark.parametrize("name", ["hip", "cupy"])
def test_a_missing_library_is_named_with_its_extra(name):
    error = python(f"{WITHOUT_LIBRARIES}from memkind.compat import {name}").stderr.splitlines()[-1]
    assert error.startswith(f"ImportError: memkind.compat.{name} needs")
    assert f"memkind[{name}]" in error


def test_install_passes_over_missing_libraries():
    result = python(f"{WITHOUT_LIBRARIES}import memkind.compat as c; c.install(); c.uninstall()")
    assert (result.returncode, result.stderr) == (0, "")


def test_install_warns_of_a_library_that_cannot_be_imported(tmp_path):
    (tmp_path / "cupy.py").write_text("raise ImportError('libcublas is missing')")
    result = python("import memkind.compat as c; c.install()", PYTHONPATH=str(tmp_path))
    assert result.returncode == 0
    assert "RuntimeWarning: cupy is installed but cannot be imported" in result.stderr
    assert "libcublas is missing" in result.stderr
