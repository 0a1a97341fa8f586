"""The first use of the kernels, and what happens when it fails. Each test has an emulated process."""

import hashlib
import signal
import textwrap

import emulated
import pytest

from memkind._core import kernels
from memkind.emulator import RELEASES

PRELUDE = """
import warnings, numpy as np, pytest, memkind
from memkind._core import kernels
from memkind._driver import Memory, open_driver
from memkind.emulator import control
from mirrors import Mirror, copy_both
warnings.simplefilter("always")
driver, builds, source = open_driver(), [], kernels.source()
kernels.source = lambda: builds.append(1) or source
def pair(device=0, memory=Memory.DEVICE):
    dst, src = (Mirror(driver.allocate(each, 1 << 16, device)) for each in (memory, Memory.DEVICE))
    return dst, dst.expected.reshape(256, 256), src, src.expected.reshape(256, 256).T
def plan(dst, dst_part, src, src_part):
    plan = memkind.plan(dst.view(dst_part), src.view(src_part), blocking=False)
    return plan.route, plan.waits
def transpose(*arguments, **options):
    copy_both(*(sides := pair(*arguments)), **options)
    memkind.synchronize()
    assert sides[0].is_right()
    return plan(*sides)
"""
WARNING = "memkind's kernels cannot be used on GPU 0: "


def run(program, release="6.3.3", status=0, **options):
    result = emulated.run(release, ["-c", PRELUDE + textwrap.dedent(program)], timeout=120, **options)
    assert result.returncode == status, result.stderr[-4000:]
    return result.stderr


def test_the_ptx_was_made_from_this_source():
    """.ci/run compiles it again, and compares the whole."""
    assert hashlib.sha256(kernels.source()).hexdigest() in kernels.PTX.read_text().partition("\n")[0]


def test_nothing_is_built_until_a_copy_needs_it_and_then_once_for_an_architecture():
    assert not run(
        """
        dst, dst_part, src, src_part = sides = pair()
        copy_both(dst, dst_part[:8, :8], src, src_part.T[:8, :8])
        assert (plan(*sides), builds) == (("kernel", True), [])
        assert [transpose(0), plan(*pair(1))] == [("kernel", False), ("kernel", True)]
        assert transpose(1) == ("kernel", False)
        assert len(builds) == 1
        assert (transpose(2), len(builds)) == (("kernel", False), 2)
        """,
        gpus=("gfx90a", "gfx90a", "gfx1030"),
    )


def test_the_variable_turns_them_off_silently():
    program = """
        assert (transpose(), builds) == (("relayed", True), [])
        memkind.configure(kernels=True)
        assert transpose() == ("kernel", False)
    """
    assert not run(program, env={"MEMKIND_KERNELS": 0})


@pytest.mark.parametrize("release", [release for release in RELEASES if release != "5.2.3"])
def test_the_first_use_can_be_captured(release):
    program = """
        dst, dst_part, src, src_part = pair()
        with driver.stream(non_blocking=False) as stream:
            with driver.capture(stream) as graph:
                memkind.copy(dst.view(dst_part), src.view(src_part), stream=stream, blocking=False)
            driver.synchronize()
            assert dst.is_right()
            graph.launch(stream)
            driver.synchronize()
        dst_part[...] = src_part
        assert dst.is_right() and not driver.clear_error()
    """
    assert not run(program, release)


def planted(right, wrong):
    assert right.encode() in kernels.source()
    return f"source = source.replace({right.encode()!r}, {wrong.encode()!r})\n"


WRONG = "they copied a test pattern wrongly"
FAILURES = {
    "a missing barrier": (planted("    wait_for_group();\n", ""), WRONG),
    "an item too few": (planted("KERNEL_LANES < part.items)", "KERNEL_LANES < part.items - 1)"), WRONG),
    "a wrong block": (
        planted("    if (!copy.shifts) return;", "    address[0][SRC] &= ~(1LL << BLOCK_BITS);"),
        WRONG,
    ),
    "a part left out": (planted("copy.parts[PART]", "copy.parts[0]"), WRONG),
    "a listed block's last bytes": (planted("if (in_words + first < nbytes)", "if (false)"), WRONG),
    "a wrong size in a list": (planted("list.sizes[PART]", "list.sizes[PART % 128]"), WRONG),
    "swapped bytes": (planted("words[k] >> 8 * sizeof(Item) * part", "words[k] >> 8 * (part ^ 1)"), WRONG),
    "no build": (
        planted("typedef unsigned Bytes4;", "typedef nothing Bytes4;"),
        "comgr could not build them",
    ),
    "a missing kernel": (planted("memkind_tile_8", "other"), "hipModuleGetFunction failed"),
    "no compiler": (
        "kernels.comgr_beside = lambda _: '/absent/libamd_comgr.so'\n",
        "/absent/libamd_comgr.so",
    ),
    "no module": ("kernels._build = lambda *_: bytes(4096)\n", "hipModuleLoadData failed"),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_warns_once_and_copies_go_on_without(failure):
    damage, reason = FAILURES[failure]
    program = "assert {transpose(0), transpose(0), transpose(1)} == {('relayed', True)}\n"
    said = run(damage + program + "assert not driver.clear_error()")
    assert said.count("RuntimeWarning") == 1
    assert WARNING + reason in said


@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [
        ("tile[TILE_BYTES /", "tile[TILE_BYTES / 2 /", "beyond the workgroup's LDS"),
        ("index[k] * axis.jump[SRC]", "index[k] * (long long)unsigned(axis.jump[SRC])", "not mapped"),
        ("index[k] = divide(", "index[k] = 1 | divide(", "not mapped"),
    ],
    ids=["an LDS overrun", "a lost sign", "a wrong quotient"],
)
def test_the_emulator_faults_on_a_kernel_that_strays(right, wrong, reason):
    assert reason in run(planted(right, wrong) + "transpose()", status=-signal.SIGABRT)


def test_they_are_tried_again_after_a_lack_of_memory_or_an_interrupt():
    assert not run("""
        sides = pair()
        copy_both(*sides[:3], sides[3].T)  # the runtime makes its own first allocations
        with control.fail_allocations("host", count=1) as failures:
            assert transpose() == ("kernel", True)
        assert (failures.count, builds) == (1, [])

        def interrupt():
            raise KeyboardInterrupt
        kernels.source = interrupt
        with pytest.raises(KeyboardInterrupt):
            copy_both(*sides)
        assert sides[0].is_right()
        kernels.source = lambda: source
        assert transpose() == ("kernel", False)
    """)


@pytest.mark.parametrize("release", RELEASES[-2:])
@pytest.mark.parametrize("on_null_stream", [True, False])
def test_memory_may_run_out_at_any_point_of_their_first_use(release, on_null_stream):
    """Each turn lets one more allocation succeed, until the kernels have all that they need."""
    program = f"""
        stream, sides = 0 if {on_null_stream} else driver._new_stream(0, non_blocking=True), pair()
        copy_both(*sides[:3], sides[3].T, stream=stream)  # the runtime makes its own first allocations
        for after in range(20):
            memkind.release_staging()
            with control.fail_allocations(after=after):
                copy_both(*sides, stream=stream)
            assert sides[0].is_right()
        assert plan(*sides) == ("kernel", False)
    """
    assert not run(program, release=release)


def test_copies_during_the_build_go_on_without():
    """One on another thread, and one on the same thread, as a finalizer's would be."""
    assert not run("""
        from concurrent.futures import ThreadPoolExecutor
        def meanwhile():
            builds.extend([ThreadPoolExecutor().submit(transpose).result(), transpose()])
            return source
        kernels.source = meanwhile
        assert transpose() == ("kernel", False)
        assert builds == [("kernel", True)] * 2
    """)


@pytest.mark.parametrize("release", RELEASES)
def test_they_outlive_a_reset_and_their_writes_leave_the_caches(release):
    """The emulator has no caches, but it sees the packet that would write them back."""
    program = """
        import os, resets
        transpose()
        resets.reset(driver)
        for blocking in (True, False):
            sides = pair(0, Memory.PINNED)
            with driver.stream() as stream:
                os.write(2, b"<copy>")
                copy_both(*sides, stream=stream, blocking=blocking)
                memkind.synchronize()
                os.write(2, b"<done>")
            assert sides[0].is_right()
    """
    copies = [text.partition("<done>")[0] for text in run(program, release, trace=True).split("<copy>")[1:]]
    assert len(copies) == 2
    assert all("caches written back" in text.partition("kernel memkind_")[2] for text in copies)
