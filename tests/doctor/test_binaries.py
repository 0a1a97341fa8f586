"""The verdict on binaries and packages, for described machines."""

import sys

import pytest

from memkind.doctor import DoctorError, Report, command
from memkind.doctor.checks import binaries

from . import bundling
from .doctoring import complaints, install, system

MI210 = "gfx90a:sramecc+:xnack-"


@pytest.fixture
def judge(tmp_path):
    def check(machine, *libraries):
        paths = [tmp_path / f"lib{index}.so" for index in range(len(libraries))]
        for path, bundles in zip(paths, libraries, strict=True):
            path.write_bytes(bundling.library(*bundles))
        return binaries.check(machine, binaries.read(paths, []))

    return check


@pytest.mark.parametrize(
    ("target", "gpu", "fits"),
    [
        ("gfx90a", MI210, True),
        ("gfx90a:sramecc+", MI210, True),
        ("gfx90a:sramecc-", MI210, False),
        ("gfx1030:xnack-", "gfx1030", False),
        ("gfx1030", "gfx1031", False),
        ("gfx9-generic", MI210, False),
        ("gfx9-generic:xnack-", "gfx90c:xnack-", True),
        ("gfx9-4-generic:xnack+", "gfx942:sramecc+:xnack-", False),
        ("gfx11-generic", "gfx1154", True),
        ("gfx11-generic", "gfx1170", False),
        ("gfx11-7-generic", "gfx1170", True),
        ("gfx12-generic", "gfx1250", False),
        ("gfx12-5-generic", "gfx1250", True),
        ("gfx13-generic", "gfx1310", True),
        ("amdgcnspirv", "gfx1201", True),
    ],
)
def test_target_matching(judge, target, gpu, fits):
    assert (not judge(system(gpu), [[target]]).problems) == fits


@pytest.mark.parametrize(
    ("machine", "bundles", "value"),
    [
        (system("gfx1100", "gfx1036", "gfx1100"), [["gfx1100"]], "0,2"),
        (system("gfx1100", "gfx1036"), [["gfx1100", "gfx1036"], ["gfx1100"]], "0"),
        (system("gfx1036", "gfx1100", hidden=[1]), [["gfx1100"]], "1"),
        (system("gfx1030", "gfx1100"), [["gfx1030"], ["gfx1100"]], "0"),
        (system("gfx1036", "gfx1100"), [["gfx942"]], None),
    ],
)
def test_the_setting_that_works(judge, machine, bundles, value):
    section = judge(machine, bundles)
    (problem,) = complaints(section)
    assert section.facts["hip_visible_devices"] == value
    assert (f"HIP_VISIBLE_DEVICES={value} " in problem) == (value is not None)
    assert "--offload-arch=gfx103" in problem


def test_kernels_for_other_gpus_alone_are_only_noted(judge):
    section = judge(system("gfx1100"), [["gfx1100", "gfx942"], ["gfx942"]])
    assert not section.problems
    assert section.facts["files"][0]["bundles_for_other_gpus"] == 1


def test_a_file_that_no_gpu_runs_does_not_hide_the_cure_for_the_rest(judge):
    curable, hopeless = complaints(judge(system("gfx1036", "gfx1100"), [["gfx1100"]], [["gfx942"]]))
    assert "lib0.so" in curable
    assert "HIP_VISIBLE_DEVICES=1" in curable
    assert "lib1.so" in hopeless


def test_near_misses_get_their_own_remedy(judge):
    assert "HSA_XNACK=1" in complaints(judge(system(MI210), [["gfx90a:xnack+"]]))[0]
    assert "ROCm 6.4" in complaints(judge(system("gfx1100", version=(6, 3)), [["gfx11-generic"]]))[0]
    (plain_miss,) = complaints(judge(system(MI210, version=(6, 3)), [["gfx1100"]]))
    assert "HSA_XNACK" not in plain_miss
    assert "ROCm 6.4" not in plain_miss


def test_the_amdgpu_triple_needs_a_hip_that_looks_for_it(judge):
    library = [["hipv4-amdgpu9.0a-amd-amdhsa--gfx90a"]]
    section = judge(system(MI210, version=(7, 15)), library)
    assert section.facts["files"][0]["targets"] == ["gfx90a"]
    (problem,) = complaints(section)
    assert "amdgpu triple, and HIP 7.15 looks only for amdgcn" in problem
    assert not judge(system(MI210, version=(7, 18)), library).problems


@pytest.mark.parametrize(
    ("bundles", "undecided"),
    [
        ([["hipv9-novel"]], [0, 1]),
        ([["hipv9-novel", "gfx1100"]], [0]),
        ([["gfx1036", "gfx1100"], ["hipv9-novel"]], [0, 1]),
        ([["hipv9-novel", "gfx1036", "gfx1100"]], []),
    ],
)
def test_an_unreadable_id_is_named_and_not_taken_for_missing_code(judge, bundles, undecided):
    section = judge(system("gfx1036", "gfx1100"), bundles)
    (file,) = section.facts["files"]
    assert (file["unreadable_ids"], file["devices_undecided"]) == (["hipv9-novel"], undecided)
    page = str(Report([section]))
    assert 'cannot read the target ID "hipv9-novel"' in page
    assert "no code" not in page.lower()
    assert ['"hipv9-novel" in lib0.so' in text for text in complaints(section)] == [True] * bool(undecided)


def test_the_setting_does_not_rest_on_an_unreadable_id(judge):
    machine = system("gfx1036", "gfx1100", "gfx1030")
    section = judge(machine, [["gfx1100", "gfx1030"]], [["hipv9-novel", "gfx1030"]])
    assert section.facts["hip_visible_devices"] == "2"


def test_no_control_character_reaches_the_terminal(tmp_path, capfd):
    path = tmp_path / "lib\x1b[2J.so"
    path.write_bytes(bundling.library(["hip-\x1b]0;\x07\r\n\x9b"]))
    page = str(Report([binaries.check(system("gfx1100"), binaries.read([path], []))]))
    assert r"hip-\x1b]0;\x07\r\n" in page
    assert page.replace("\n", "").isprintable()
    path.write_bytes(b"junk")
    assert command.main(["--binary", str(path)]) == 2
    assert r"lib\x1b[2J.so is neither" in capfd.readouterr().err


def test_without_an_amd_gpu_targets_are_only_listed(judge):
    section = judge(system("sm_90", platform="cuda"), [["gfx1100"]])
    assert section.facts["files"][0]["targets"] == ["gfx1100"]
    assert not section.problems


@pytest.mark.parametrize("name", ["fast-kernels", "kernels"])
def test_a_package_is_read_but_not_imported(tmp_path, monkeypatch, name):
    files = {
        "kernels/__init__.py": b"raise SystemExit('imported')",
        "kernels/lib/libfast.so.1": bundling.library(["gfx1100"]),
        "kernels/lib/libcut.so": bundling.library(["gfx1100"])[:-99],
        "kernels/lib/libsplit.so": bundling.elf({".rocm_kpack_ref": b"x"}),
        "kernels/picked_at_run_time_gfx942.co": bundling.plain({"gfx942": b"code"}),
    }
    install(tmp_path, "fast-kernels", "1.0", files)
    monkeypatch.syspath_prepend(tmp_path)
    section = binaries.check(system("gfx1036", "gfx1100"), binaries.read([], [name]))
    cut, missing = complaints(section)
    assert "libcut.so is truncated" in cut
    assert "GPU 0 (gfx1036) in libfast.so.1." in missing
    assert "libsplit.so keeps its GPU code" in section.facts["skipped"][0]
    assert "kernels" not in sys.modules


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no_such_package", "is installed"),
        ("", "is installed"),
        ("../x", "is installed"),
        ("json", "HIP code"),
    ],
)
def test_packages_that_cannot_be_judged(name, message):
    with pytest.raises(DoctorError, match=message):
        binaries.read([], [name])
