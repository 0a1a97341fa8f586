"""The reader of fat binaries, on sound, damaged and hostile files."""

import os
import random
import struct
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memkind.doctor import DoctorError
from memkind.doctor.fatbin import bundles as limits
from memkind.doctor.fatbin.files import read_file
from memkind.doctor.fatbin.targets import Target

from . import bundling, rocrand

PACKINGS = [None, *((version, method) for version in (1, 2, 3) for method in ("zlib", "zstd"))]
TARGETS = ["gfx90a", "gfx90a:xnack+", "gfx942:sramecc+:xnack-", "gfx1100", "gfx10-3-generic", "gfx9-generic"]
BUNDLE = bundling.plain({"gfx90a": random.Random(0).randbytes(200)}, alignment=8)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

# Code may itself hold a magic number.
images = st.binary(min_size=1, max_size=40) | st.sampled_from([b"CCOB", b"__CLANG_OFFLOAD_BUNDLE__", b"\0"])
code = st.dictionaries(st.sampled_from(TARGETS), images, min_size=1)


def pack(bundle, packing):
    return bundling.compressed(bundle, *packing) if packing else bundle


@st.composite
def fat_binaries(draw):
    """A file's bytes, and the targets of each of its bundles."""
    parts = draw(st.lists(st.tuples(code, st.sampled_from(PACKINGS)), min_size=1, max_size=4))
    alignment = draw(st.sampled_from([1, 8, 256]))
    data = b"".join(bundling.pad(pack(bundling.plain(c, alignment), how), alignment) for c, how in parts)
    if draw(st.booleans()):
        data = bundling.elf({".text": b"CCOB", ".hip_fatbin": data})
    return data, [set(entries) for entries, _ in parts]


@pytest.fixture(scope="module")
def targets_in(tmp_path_factory):
    path = tmp_path_factory.mktemp("fatbin") / "library.so"

    def read(data):
        path.write_bytes(data)
        return [{*map(str, bundle.targets), *bundle.unreadable} for bundle in read_file(path)]

    return read


@seeded
@given(fat_binaries())
def test_finds_the_targets_of_every_bundle(targets_in, binary):
    data, expected = binary
    assert targets_in(data) == expected


@seeded
@given(fat_binaries(), st.randoms(use_true_random=True))
def test_damage_gives_targets_or_a_message_naming_the_file(targets_in, binary, chance):
    for _ in range(5):
        data = bytearray(binary[0])
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            patch = chance.choice([b"\xff" * 8, bytes(8), b"\x7f", chance.randbytes(2)])
            data[at : at + len(patch)] = patch
        try:
            outcome = all(targets_in(data))
        except DoctorError as error:
            outcome = "library.so " in str(error)
        assert outcome


@pytest.mark.parametrize("packing", PACKINGS, ids=str)
def test_every_truncation_of_a_bundle_is_noticed(targets_in, packing):
    data = pack(BUNDLE, packing)
    for length in range(len(limits.PLAIN_MAGIC), len(data)):
        with pytest.raises(DoctorError, match="is truncated"):
            targets_in(data[:length])


def test_every_truncation_of_a_library_is_noticed(targets_in):
    data = bundling.elf({".hip_fatbin": BUNDLE})
    for length in range(4, len(data), 7):
        with pytest.raises(DoctorError, match="is truncated"):
            targets_in(data[:length])


def version_1(size, payload):
    return b"CCOB" + struct.pack("<HHI8x", 1, 0, size) + zlib.compress(payload)


REFUSED = {
    "empty": (b"", "neither an ELF file nor"),
    "windows": (b"MZ" + bytes(100), "neither an ELF file nor"),
    "no-gpu-code": (bundling.elf({".text": b"x"}), "has no HIP code"),
    "host-entry-only": (bundling.plain({}), "has no HIP code"),
    "empty-entry": (bundling.plain({"gfx90a": b""}), "has no HIP code"),
    "nvidia-entry": (bundling.plain({"hip-nvptx64-nvidia-cuda--sm_80": b"x"}), "has no HIP code"),
    "no-note": (bundling.elf({".text": b"x"}, bundling.AMDGPU), "target cannot be read"),
    "cut-entry": (bundling.plain({"\x1b[2J": b"code"})[:-1], r"--\\x1b\[2J is cut short"),
    "cuda": (bundling.elf({".nv_fatbin": b"x"}), "has CUDA code"),
    "kpack": (bundling.elf({".hip_fatbin": bytes(9), ".rocm_kpack_ref": b"x"}), "kpack archives"),
    "junk-section": (bundling.elf({".hip_fatbin": b"junk" * 9}), "something other than"),
    "version": (b"CCOB" + struct.pack("<HH", 4, 0) + bytes(40), "unknown version 4"),
    "method": (b"CCOB" + struct.pack("<HHII8x", 2, 7, 24, 0), "method 7"),
    "total": (b"CCOB" + struct.pack("<HHII8x", 2, 0, 3, 0), "smaller than its own header"),
    "stream": (b"CCOB" + struct.pack("<HHII8x", 2, 1, 40, 99) + b"junk" * 4, "does not decompress"),
    "entries": (limits.PLAIN_MAGIC + struct.pack("<Q", 2**60), "oversized.*entries"),
    "name": (limits.PLAIN_MAGIC + struct.pack("<4Q", 1, 0, 0, 2**60), "oversized.*name"),
    "declared-bomb": (version_1(2**32 - 1, BUNDLE), "oversized.*version 1"),
    "hidden-bomb": (version_1(len(BUNDLE), BUNDLE + bytes(1 << 22)), "larger than its header says"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_says_why_a_file_is_refused(targets_in, case):
    data, message = REFUSED[case]
    with pytest.raises(DoctorError, match=message):
        targets_in(data)


def test_limits_hold_for_a_whole_file(targets_in, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BUNDLES", 3)
    monkeypatch.setattr(limits, "MOST_INFLATED", 2 * len(BUNDLE))
    with pytest.raises(DoctorError, match="more than 3 bundles"):
        targets_in(BUNDLE * 4)
    with pytest.raises(DoctorError, match="version 1"):
        targets_in(version_1(len(BUNDLE), BUNDLE) * 3)


def test_a_huge_file_is_not_read_through(tmp_path):
    path = tmp_path / "sparse"
    path.write_bytes(BUNDLE)
    os.truncate(path, 1 << 40)
    with pytest.raises(DoctorError, match=r"oversized.*padding"):
        read_file(path)
    path.unlink()


def test_only_regular_files_are_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path):
        with pytest.raises(DoctorError, match="not a regular file"):
            read_file(path)
    with pytest.raises(DoctorError, match="No such file"):
        read_file(tmp_path / "absent")


def test_reads_a_real_library_and_its_code_objects(targets_in):
    (bundle,) = read_file(rocrand.library())
    assert set(map(str, bundle.targets)) == {
        *("gfx803", "gfx900:xnack-", "gfx906:xnack-", "gfx908:xnack-"),
        *("gfx90a:xnack-", "gfx90a:xnack+", "gfx1030"),
    }
    assert targets_in(rocrand.code_object("gfx90a:xnack+")) == [{"gfx90a:xnack+"}]


@pytest.mark.parametrize(
    ("entry", "target"),
    [
        ("hip-amdgcn-amd-amdhsa-gfx906", "gfx906"),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
        ("hip-amdgcn-amd-amdhsa-unknown-gfx9-4-generic:xnack+", "gfx9-4-generic:xnack+"),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", "amdgcnspirv"),
        ("hipv4-amdgpu9.08-amd-amdhsa--gfx908:sramecc+:xnack-", "gfx908:sramecc+:xnack-"),
        ("hip-amdgpu9.0a-amd-amdhsa-unknown-gfx90a", "gfx90a"),
        ("hipv4-amdgpu-amd-amdhsa--gfx900", "gfx900"),
        ("hipv4-amdgpu9.08-amd-amdhsa", "gfx908"),
        ("hipv4-amdgpu9.42-amd-amdhsa--", "gfx942"),
        ("hipv4-amdgpu9.00-amd-amdhsa--:xnack+", "gfx900:xnack+"),
        ("hipv4-amdgpu12.50s-amd-amdhsa-llvm-gfx1250-strict", "gfx1250-strict"),
        ("hipv4-amdgpu11-amd-amdhsa-unknown", "gfx11-generic"),
        ("hipv4-amdgpu12.5-amd-amdhsa--gfx12-5-generic", "gfx12-5-generic"),
        ("hipv4-amdgpu9-amd-amdhsa--gfx906", "gfx906"),
        ("openmp-amdgcn-amd-amdhsa--gfx90a", "None"),
        ("hip-nvptx64-nvidia-cuda--sm_80", "None"),
    ],
)
def test_entry_ids(entry, target):
    assert str(Target.of_entry(entry)) == target


@pytest.mark.parametrize(
    ("isa_name", "target"),
    [
        ("amdgpu9.08-amd-amdhsa--gfx908", "gfx908"),
        ("amdgpu9.4-amd-amdhsa-unknown-gfx9-4-generic:xnack-", "gfx9-4-generic:xnack-"),
    ],
)
def test_a_code_objects_note(targets_in, isa_name, target):
    assert targets_in(bundling.code_object(isa_name)) == [{target}]
    assert targets_in(bundling.elf({".note": f"{isa_name}\0".encode()}, bundling.AMDGPU)) == [{target}]


@pytest.mark.parametrize(
    "isa_name",
    [
        "amdgpu-amd-amdhsa--",
        "amdgpu9.00-amd-amdhsa--gfx803",
        "amdgpu9-amd-amdhsa--gfx908",
        "amdgpu14-amd-amdhsa--",
        "amdgpu9.08-amd-amdhsa--tahiti",
        "amdgcn-amd-amdhsa--gfx14-generic",
        "amdgcn-amd-amdhsa--gfx90a:novel+",
        "amdgcn-amd-amdhsa--gfx90a-novel",
        "novel-amd-amdhsa--gfx90a",
    ],
)
def test_an_id_that_cannot_be_read_is_kept_whole(targets_in, isa_name):
    entry = f"hipv4-{isa_name}"
    assert targets_in(bundling.code_object(isa_name)) == [{isa_name}]
    for packing in (None, (1, "zlib"), (3, "zstd")):
        assert targets_in(pack(bundling.plain({entry: b"x", "gfx900": b"x"}), packing)) == [{entry, "gfx900"}]
