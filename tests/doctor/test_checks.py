"""The checks that depend on files or machines that the emulator cannot supply."""

import os
import shutil

import pytest

from memkind._quirks import quirks_for
from memkind.doctor import packages
from memkind.doctor.checks import bindings, driver, gpus, quirks, runtimes, visibility, xnack
from memkind.doctor.model import Library, System

from .doctoring import complaints, install, system

HIP_PYTHON_5 = {"hip/__init__.py": b'HIP_VERSION_NAME = hip_version_name = "5.7.31921-d1770ee1b"'}
HIP_PYTHON_6 = {"hip/__init__.py": b'HIP_VERSION_NAME = hip_version_name = "6.2.41133-dd7f95766"'}
HIP_PYTHON_7 = {"hip/__init__.py": b'HIP_VERSION_NAME = hip_version_name = "7.2.53211-671d39a71e"'}
HIP_PYTHON_10 = {"rocm/version.py": b'HIP_VERSION_NAME = hip_version_name = "7.15.26333-0000000"'}
CUPY_FROM_SOURCE = {"cupy_backends/cuda/api/runtime.cpython-311.so": b"\0libamdhip64.so.6\0"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder that holds the only installed packages."""
    everywhere = bindings.metadata.distributions
    monkeypatch.setattr(bindings.metadata, "distributions", lambda: everywhere(path=[str(tmp_path)]))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "files", "platform", "version", "complaint"),
    [
        ("hip-python", HIP_PYTHON_7, "hip", (7, 0), None),
        ("hip-python", HIP_PYTHON_7, "hip", (5, 7), "built for HIP 7.2, but the runtime is HIP 5.7"),
        ("rocm-bindings-core", HIP_PYTHON_10, "hip", (7, 2), None),
        ("rocm-bindings-core", HIP_PYTHON_10, "hip", (6, 0), None),
        ("rocm-bindings-core", HIP_PYTHON_10, "hip", (5, 2), "Upgrade to ROCm 6.0"),
        ("hip-python", HIP_PYTHON_6, "hip", (7, 2), None),
        ("hip-python", HIP_PYTHON_5, "hip", (5, 7), None),
        ("hip-python", HIP_PYTHON_5, "hip", (6, 0), "pip install --upgrade hip-python"),
        ("hip-python", HIP_PYTHON_7, "cuda", (12, 8), "pip uninstall hip-python"),
        ("cupy-rocm-7-0", {}, "hip", (6, 0), "HCC_AMDGPU_TARGET=gfx90a pip install --no-cache-dir 'cupy<14'"),
        ("cupy-rocm-7-0", {}, "cuda", (12, 8), "pip install cupy-cuda12x"),
        ("cupy-rocm-5-0", {}, "hip", (7, 15), "pip install cupy-rocm-7-0"),
        ("cupy-rocm-7-0", {}, "hip", (7, 2), None),
        ("cupy-rocm-5-0", {}, "hip", (6, 0), "built for HIP 5"),
        ("cupy", CUPY_FROM_SOURCE, "hip", (7, 2), "built for HIP 6"),
        ("cupy-cuda12x", {}, "hip", (7, 2), "built for CUDA 12"),
        ("cupy-cuda12x", {}, "cuda", (13, 0), None),
        ("cupy-cuda13x", {}, "cuda", (12, 8), "built for CUDA 13"),
    ],
)
def test_bindings_built_for_another_version(site, name, files, platform, version, complaint):
    install(site, name, "10.0.0", files)
    section = bindings.check(system("gfx90a:xnack-", platform=platform, version=version))
    assert len(section.facts["packages"]) == 1
    assert [complaint in text for text in complaints(section)] == ([True] if complaint else [])


def test_cupy_is_pointed_to_an_installed_hip_that_fits(site):
    install(site, "cupy-rocm-7-0", "14.0", {})
    machine = system(version=(6, 4))
    machine.libraries.append(Library("hip", "/rocm7/libamdhip64.so.7", version=(7, 2)))
    (problem,) = complaints(bindings.check(machine))
    assert "MEMKIND_HIP_LIBRARY=/rocm7/libamdhip64.so.7 and add /rocm7 to" in problem


def test_a_binding_for_the_other_vendors_gpu_is_no_problem(site):
    install(site, "cupy-cuda12x", "14.0", {})
    machine = system("gfx1100")
    machine.libraries += system("sm_90", platform="cuda", version=(12, 8)).libraries
    assert not bindings.check(machine).problems


def test_two_cupys(site):
    install(site, "cupy", "14.0", {})
    install(site, "cupy-rocm-7-0", "14.0", {})
    (problem,) = complaints(bindings.check(system(version=(7, 2))))
    assert "installed over each other" in problem


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def root(tmp_path):
    """The files of a machine with one AMD GPU."""
    files = {
        "sys/bus/pci/devices/0000:03:00.0/vendor": "0x1002\n",
        "sys/bus/pci/devices/0000:03:00.0/class": "0x030000\n",
        "sys/bus/pci/devices/0000:03:00.1/vendor": "0x1002\n",
        "sys/bus/pci/devices/0000:03:00.1/class": "0x040300\n",  # its sound device
        "sys/class/drm/renderD129/device/vendor": "0x8086\n",
        **dict.fromkeys(("dev/kfd", "dev/dri/renderD128", "dev/dri/renderD129"), ""),
    }
    return lay_out(tmp_path, files)


def test_a_sound_driver(root):
    section = driver.check(system(), root)
    assert section.facts["amd_gpus_on_pci"] == ["0000:03:00.0"]
    assert section.facts["access"] == {f"{root}/dev/kfd": True, f"{root}/dev/dri/renderD128": True}
    assert not section.problems


@pytest.mark.parametrize(("absent", "named"), [("dev/kfd", "dev/kfd"), ("dev/dri/renderD128", "renderD*")])
def test_a_missing_device_file(root, absent, named):
    (root / absent).unlink()
    (problem,) = complaints(driver.check(system(), root))
    assert f"{named}. In a container" in problem
    assert not driver.check(system("sm_90", platform="cuda"), root).problems


@pytest.mark.parametrize(("mode", "remedy"), [(0o660, "usermod -aG"), (0o600, "udev rule")])
def test_a_forbidden_device_file(root, monkeypatch, mode, remedy):
    kfd = root / "dev/kfd"
    kfd.chmod(mode)
    if kfd.stat().st_gid == 0:
        os.chown(kfd, -1, 1)
    monkeypatch.setattr(os, "access", lambda path, _: path != kfd)  # its owner may always open it
    (problem,) = complaints(driver.check(system(), root))
    assert f"may not open {kfd}." in problem
    assert remedy in problem


@pytest.fixture
def wsl(tmp_path):
    """The files of WSL 2, with a render node that is not AMD's."""
    kernel = {"proc/sys/kernel/osrelease": "6.6.87.2-microsoft-standard-WSL2\n"}
    return lay_out(tmp_path, {**kernel, "dev/dxg": "", "dev/dri/renderD128": ""})


def test_wsl_is_blamed_only_when_hip_has_no_gpu(wsl):
    (wsl / "proc/sys/kernel/osrelease").write_text("6.6.0-custom")
    section = driver.check(system("gfx1100"), wsl)
    assert section.facts == {"amd_gpus_on_pci": [], "access": {f"{wsl}/dev/dxg": True}, "wsl": True}
    assert [line.partition(":")[0] for line in section.lines] == [f"{wsl}/dev/dxg"]
    hidden = (system("gfx1100", hidden=[0]), system(ROCR_VISIBLE_DEVICES=""))
    for machine in (system("gfx1100"), *hidden, system(platform="cuda"), System([], None, {})):
        assert not driver.check(machine, wsl).problems


@pytest.mark.parametrize(
    ("dxg", "version", "remedy"),
    [
        ("absent", (7, 2), "--device /dev/dxg"),
        ("forbidden", (7, 2), "chmod"),
        ("usable", (7, 2), "HSA_ENABLE_DXG_DETECTION=1"),
        ("usable", (6, 4), "--usecase=wsl"),
    ],
)
def test_wsl_gets_its_own_remedies(wsl, monkeypatch, dxg, version, remedy):
    if dxg == "absent":
        (wsl / "dev/dxg").unlink()
    monkeypatch.setattr(os, "access", lambda *_: dxg == "usable")
    section = driver.check(system(version=version), wsl)
    (problem,) = complaints(section)
    assert remedy in problem
    assert not any("kfd" in text or "modprobe" in text for text in (problem, *section.lines))


def test_no_runtime_at_all():
    (problem,) = complaints(runtimes.check(System([], None, {})))
    assert "Install ROCm" in problem


def test_a_runtime_that_memkind_would_not_find():
    (problem,) = complaints(runtimes.check(System(system().libraries, None, {})))
    assert "MEMKIND_HIP_LIBRARY=/lib/runtime.so" in problem


def test_cuda_is_judged_by_its_own_variable_and_has_no_rocm_findings():
    machine = system("sm_90", platform="cuda", version=(12, 8), HIP_VISIBLE_DEVICES="7,8", HSA_XNACK="1")
    for check in (runtimes, gpus, visibility, xnack, quirks):
        assert not check.check(machine).problems
    assert not quirks.check(machine).lines
    machine.environment["CUDA_VISIBLE_DEVICES"] = "0,3"
    assert "names 2 GPUs but selects 1" in complaints(visibility.check(machine))[0]


def test_visibility_variables_that_disagree():
    machine = system("gfx1100", "gfx1100", hidden=[1], HIP_VISIBLE_DEVICES="0", CUDA_VISIBLE_DEVICES="1")
    (problem,) = complaints(visibility.check(machine))
    assert "disagree" in problem


def test_an_xnack_value_that_hsa_ignores():
    (problem,) = complaints(xnack.check(system("gfx90a:xnack-", HSA_XNACK="true")))
    assert "HSA_XNACK=true is ignored" in problem


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs a system managed by dpkg")
def test_a_system_files_package(tmp_path):
    assert packages.system_owner(os.path.realpath(shutil.which("dpkg-query"))).startswith("dpkg 1.")
    assert packages.system_owner(str(tmp_path)) is None


@pytest.mark.parametrize("version", [(5, 2), (6, 0), (6, 1), (6, 2), (7, 2)])
def test_only_quirks_that_need_action_get_a_line(version):
    section = quirks.check(system(version=version))
    listed = section.facts["quirks"]
    assert {each["name"] for each in listed} == {quirk.name for quirk in quirks_for(version)}
    pressing = {each["name"]: f"- {each['summary']}. {each['advice']}" for each in listed if each["advice"]}
    assert "RESET_FREES_TWICE" in pressing
    assert ("VMM_COPIES_LOST" in pressing) == (version == (6, 1))
    assert ("VMM_MAP_OVERFLOWS" in pressing) == (version == (6, 2))
    count, *lines = section.lines
    safe = [
        {way for way, cover in each["cover"].items() if cover in ("avoided", "refused")} for each in listed
    ]
    engine, guard = (sum(way in ways for ways in safe) for way in ("engine", "guard"))
    assert count.endswith(f"covers {engine} and the guard {guard}.")
    assert list(pressing.values()) == lines
    assert not any("hipMemcpyDefault" in line for line in lines)
    assert not section.problems


@pytest.mark.parametrize(("version", "warns"), [((7, 2), False), ((7, 3), True), ((7, 15), True)])
def test_it_says_that_no_newer_release_has_been_run(version, warns):
    assert ("never run on a HIP newer than 7.2" in quirks.check(system(version=version)).lines[0]) == warns


def test_a_quirk_names_its_upstream_fix():
    fixes = {each["name"]: each["fix"] for each in quirks.check(system(version=(6, 0))).facts["quirks"]}
    assert fixes["DEFAULT_KIND_OFFSET"].startswith("ROCm/clr@")
    assert None in fixes.values()
