"""A binary that lacks code for one GPU: the real runtimes fail, and the doctor's setting cures them."""

import struct
from pathlib import Path

import emulated
import pytest

from memkind.doctor.fatbin.files import read_file
from memkind.doctor.fatbin.targets import Target
from memkind.emulator import RELEASES

from . import bundling, doctoring, rocrand

USE_KERNEL = Path(__file__).parent / "inside" / "use_kernel.py"
INTEGRATED_FIRST = ("gfx90c", "gfx1030")
AMDGPU_ISA = "amdgpu10.30-amd-amdhsa--gfx1030"
WORKS, FAILS = "hipSuccess", "hipErrorInvalidKernelFile"


def statuses(release, path, gpus, **options):
    """What the runtime says of the bundle's kernel on each GPU; nothing after a crash."""
    return emulated.run(release, [USE_KERNEL, path], gpus=gpus, **options).stdout.split()


@pytest.fixture
def discrete_only(tmp_path):
    path = tmp_path / "kernels.hipfb"
    path.write_bytes(bundling.plain({"gfx1030": rocrand.code_object("gfx1030")}))
    return path


@pytest.mark.parametrize("release", RELEASES)
def test_the_printed_setting_cures_the_gpu_that_has_code(release, discrete_only):
    failure = [] if release == "5.2.3" else [FAILS, FAILS]
    assert statuses(release, discrete_only, INTEGRATED_FIRST) == failure

    found = doctoring.report(release, "--binary", discrete_only, gpus=INTEGRATED_FIRST)
    assert [problem["check"] for problem in found["problems"]] == ["binaries"]
    cure = {"HIP_VISIBLE_DEVICES": found["checks"]["binaries"]["hip_visible_devices"]}
    assert statuses(release, discrete_only, INTEGRATED_FIRST, env=cure) == [WORKS]


@pytest.mark.parametrize("release", RELEASES)
def test_from_6_1_hip_spares_a_gpu_that_comes_earlier(release, discrete_only):
    spared = statuses(release, discrete_only, INTEGRATED_FIRST[::-1])[:1] == [WORKS]
    assert spared == (release not in ("5.2.3", "5.7.1", "6.0.2"))


def test_a_real_library_aborts_until_the_integrated_gpu_is_hidden():
    script = ["-c", "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).hipInit(0))", rocrand.library()]
    before = emulated.run(rocrand.RELEASE, script, gpus=INTEGRATED_FIRST)
    assert before.returncode < 0
    assert "Unable to find code object for all current devices" in before.stderr

    # Loading the library would abort the doctor too.
    found = doctoring.report(rocrand.RELEASE, "--binary", rocrand.library(), gpus=INTEGRATED_FIRST)
    (problem,) = doctoring.problems(found, "binaries")
    assert "HIP_VISIBLE_DEVICES=1 " in problem
    after = emulated.run(rocrand.RELEASE, script, gpus=INTEGRATED_FIRST, env={"HIP_VISIBLE_DEVICES": "1"})
    assert (after.returncode, after.stdout) == (0, "0\n")


def test_the_setting_counts_as_hip_does_under_other_filters():
    gpus = ("gfx1030", "gfx90a", "gfx90c", "gfx1030")
    filters = {"ROCR_VISIBLE_DEVICES": "1,2,3", "HIP_VISIBLE_DEVICES": "2,1"}
    found = doctoring.report("6.4.3", "--binary", rocrand.library(), gpus=gpus, env=filters)
    assert found["checks"]["binaries"]["files"][0]["devices_without_code"] == [1]
    assert found["checks"]["binaries"]["hip_visible_devices"] == "2"


def generic_code():
    """gfx1030's code, marked as code object 6 for version 1 of gfx10-3-generic."""
    image = bytearray(rocrand.code_object("gfx1030"))
    abi_version, flags = 8, 48
    image[abi_version] = 4
    struct.pack_into("<I", image, flags, 1 << 24 | 0x53)
    return bytes(image)


@pytest.mark.parametrize(("entry", "expected"), [("gfx1030", True), (f"hipv4-{AMDGPU_ISA}", False)])
def test_the_amdgpu_triple_matters_in_a_bundles_index_but_not_in_a_note(entry, expected, tmp_path):
    # The metadata must keep its size, so a language's name gives up the bytes that the target gains.
    image = rocrand.code_object("gfx1030").replace(b"\xa8OpenCL C", b"\xa3HIP", 1)
    image = image.replace(b"\xbaamdgcn-amd-amdhsa--gfx1030", b"\xbf" + AMDGPU_ISA.encode(), 1)
    assert AMDGPU_ISA.encode() in image
    path = tmp_path / "kernels.hipfb"
    path.write_bytes(bundling.plain({entry: image}))

    assert (statuses("7.2.4", path, ("gfx1030",)) == [WORKS]) == expected
    assert read_file(path)[0].runs_on(Target("gfx1030"), (7, 2)) == expected


GFX90A = "gfx90a:sramecc+:xnack-"


@pytest.mark.parametrize(
    ("release", "target", "packing", "gpu", "expected"),
    [
        ("6.0.2", "gfx90a:xnack-", None, GFX90A, True),
        ("6.0.2", "gfx90a:xnack+", None, GFX90A, False),
        ("7.2.4", "gfx90a:xnack+", None, "gfx90a:sramecc+:xnack+", True),
        ("7.2.4", "gfx90a:xnack-", None, "gfx90a:sramecc+:xnack+", False),
        ("6.3.3", "gfx10-3-generic", None, "gfx1036", False),
        ("6.4.3", "gfx10-3-generic", None, "gfx1036", True),
        ("7.2.4", "gfx10-3-generic", None, "gfx1036", True),
        ("7.2.4", "gfx10-3-generic", None, "gfx1100", False),
        ("6.1.0", "gfx1030", (2, "zstd"), "gfx1030", False),
        ("6.3.3", "gfx1030", (2, "zlib"), "gfx1030", True),
        ("6.3.3", "gfx1030", (2, "zstd"), "gfx1030", True),
        ("6.3.3", "gfx1030", (3, "zstd"), "gfx1030", False),
        ("6.4.3", "gfx1030", (3, "zstd"), "gfx1030", True),
        ("7.2.4", "gfx1030", (3, "zlib"), "gfx1030", True),
    ],
)
def test_the_doctor_and_the_runtime_agree(release, target, packing, gpu, expected, tmp_path):
    bundle = bundling.plain({target: generic_code() if "generic" in target else rocrand.code_object(target)})
    path = tmp_path / "kernels.hipfb"
    path.write_bytes(bundling.compressed(bundle, *packing) if packing else bundle)
    device = Target.parse(gpu)

    assert (statuses(release, path, (device.processor,), xnack="xnack+" in gpu) == [WORKS]) == expected
    assert read_file(path)[0].runs_on(device, tuple(map(int, release.split(".")))) == expected
