"""Reproducers need no memkind, fail on a faulty release and pass on a good one."""

import re
import subprocess
from dataclasses import replace

import emulated
import pytest

from memkind.emulator import prepare
from memkind.fuzz import Copy, Memory, Mode, Operand, Sequence, Symptom
from memkind.fuzz.cases import PIECED_MEMORIES, Action, Form, Scenario, Step, Variant, in_form
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.judging.findings import Finding
from memkind.fuzz.reporting.reproducers import reproducers

DEVICE = Operand(Memory.DEVICE, 16, 0, (8, 1))
LINE = Operand(Memory.DEVICE, 16, 0, (1,))
WIDE = replace(LINE, offset=1)
BOX = Operand(Memory.DEVICE, 8, 1, (4, 4, 1))

# name: (case, symptom, subject, faulty release, good release)
FAULTS = {
    "offset": (
        Copy(DEVICE, Operand(Memory.REGISTERED_ALIAS, 64, 1, (8, 1)), (2, 4)),
        Symptom.WRONG_BYTES, "default", "6.0.2", "6.1.0",
    ),
    "huge pitch": (
        Copy(Operand(Memory.DEVICE, 2**32 + 128, 0, (2**32 + 64, 1)), DEVICE, (2, 4), Mode.STREAM),
        Symptom.WRONG_BYTES, "explicit", "5.7.1", "6.0.2",
    ),
    "position": (
        Copy(BOX, BOX, (1, 1, 1), variants=frozenset({Variant.POSITION})),
        Symptom.FALSE_REFUSAL, "explicit", "5.7.1", "6.0.2",
    ),
    "overrun": (
        Copy(Operand(Memory.PINNED, 16, 8, (8, 1)), DEVICE, (2, 4)),
        Symptom.MISSED_REFUSAL, "explicit", "7.2.4", "6.3.3",
    ),
    "captured": (
        Copy(
            DEVICE, Operand(Memory.MANAGED, 16, 0, (8, 1)), (2, 4), Mode.CAPTURE,
            variants=frozenset({Variant.MANAGED_AS_DEVICE}),
        ),
        Symptom.WRONG_BYTES, "explicit", "6.4.3", "6.3.3",
    ),
    "early return": (Copy(DEVICE, DEVICE, (2, 4)), Symptom.EARLY_RETURN, "explicit", "6.0.2", "5.2.3"),
    "driver-style": (
        Copy(Operand(Memory.PINNED, 16, 0, (8, 1)), DEVICE, (2, 4), form=Form.DRIVER),
        Symptom.FALSE_REFUSAL, "explicit", "6.1.0", "5.7.1",
    ),
    "memset node": (
        in_form(Copy(DEVICE, DEVICE, (2, 4), Mode.CAPTURE), Form.MEMSET_NODE),
        Symptom.WRONG_BYTES, "explicit", "5.2.3", "7.2.4",
    ),
    "wide items": (
        Copy(WIDE, WIDE, (4,), variants=frozenset({Variant.ITEMS_16}), form=Form.DRIVER_MEMSET),
        Symptom.WRONG_BYTES, "explicit", "6.0.2", "6.3.3",
    ),
    "null in a node": (
        Copy(replace(BOX, null=True), BOX, (1, 1, 1), Mode.CAPTURE, form=Form.DRIVER_NODE),
        Symptom.MISSED_REFUSAL, "default", "7.2.4", "6.3.3",
    ),
    "misclassification": (
        Sequence((Step(Action.ALLOCATE, 0, Memory.MANAGED), Step(Action.CLASSIFY, 0))),
        Symptom.MISCLASSIFICATION, "default", "5.2.3", "6.0.2",
    ),
}  # fmt: skip


def build(folder, language, case, symptom, subject):
    """Returns a function that runs the reproducer on a release."""
    finding = Finding("cause", "Title", False, None, subject, case, symptom, "detail", "")
    source = folder / f"reproducer.{language}"
    source.write_text(reproducers(finding, Runtime("hip", (6, 0, 0), 2, True, {}))[language])
    assert "memkind" not in source.read_text()

    def run(release):
        emulated.require(release)
        launch = prepare(release)
        command = [*launch.python, "-I", "-S", source, launch.library]
        if language == "cpp":
            flags = ["-std=c++17", "-Wall", "-Werror", "-Wl,--allow-shlib-undefined"]
            subprocess.run(["c++", *flags, source, launch.library, "-o", folder / "reproducer"], check=True)
            command = [*launch.native, folder / "reproducer"]
        return subprocess.run(command, env=launch.env, capture_output=True, text=True, timeout=120)

    return run


@pytest.mark.parametrize("language", ["cpp", "py"])
@pytest.mark.parametrize("name", FAULTS)
def test_tells_the_releases_apart(tmp_path, name, language):
    *finding, faulty, good = FAULTS[name]
    run = build(tmp_path, language, *finding)
    failed, passed = run(faulty), run(good)
    assert (failed.returncode, failed.stdout[:6]) == (1, "FAULT:"), failed.stderr
    assert (passed.returncode, passed.stdout) == (0, "right\n"), passed.stderr


@pytest.mark.parametrize("language", ["cpp", "py"])
def test_names_the_call_and_its_error(tmp_path, language):
    *finding, faulty, _ = FAULTS["position"]
    output = build(tmp_path, language, *finding)(faulty).stdout
    assert output.startswith("FAULT: hipMemcpy3D")
    assert output.endswith(" gave hipErrorInvalidValue\n")


def test_a_copy_that_ignores_its_stream_shows(tmp_path):
    case = Copy(BOX, BOX, (1, 1, 1), Mode.STREAM, form=Form.PEER)
    assert build(tmp_path, "py", case, Symptom.EARLY_RETURN, "explicit")("7.2.4").returncode == 1


def test_a_peer_copy_that_overtakes_another_gpus_work_shows(tmp_path):
    variants = frozenset({Variant.EARLIER_WORK})
    case = Copy(replace(LINE, device=1), LINE, (8,), device=1, variants=variants, form=Form.PEER)
    assert build(tmp_path, "py", case, Symptom.WRONG_BYTES, "explicit")("7.2.4").stdout.startswith("FAULT:")


def test_a_release_that_lacks_the_call_ends_the_program(tmp_path):
    """By then a callback is pending, for which a plain exit would wait for ever."""
    case = Copy(BOX, BOX, (1, 1, 1), Mode.STREAM, form=Form.PEER)
    done = build(tmp_path, "py", case, Symptom.EARLY_RETURN, "explicit")("6.4.3")
    assert done.returncode == 2
    assert re.fullmatch(r"not run: .*hipMemcpy3DPeerAsync\n", done.stdout)


def test_a_scenario_has_a_reproducer_too():
    case = Scenario(name="copy_beside_capture")
    finding = Finding("cause", "Title", True, None, "default", case, Symptom.SIDE_EFFECT, "detail", "")
    source = reproducers(finding, Runtime("hip", (7, 2, 0), 2, True, {}))["py"]
    assert "Failure: side effect" in emulated.run("7.2.4", ["-c", source]).stderr
    assert emulated.run("6.0.2", ["-c", source]).returncode == 0


def files(cause, title, version):
    case = Copy(Operand(Memory.PINNED, 3, 1, (1, 1)), Operand(Memory.PAGEABLE, 1, 0, (1, 1)), (1, 1))
    finding = Finding(cause, title, True, None, "default", case, Symptom.WRONG_BYTES, "```\n# detail", "")
    return reproducers(finding, Runtime("hip", version, 2, True, {}))


def test_a_one_byte_copy_takes_under_fifty_lines():
    assert max(text.count("\n") for text in files("cause", "Title", (6, 0, 2)).values()) < 50


@pytest.mark.parametrize(
    ("version", "fix"), [((6, 0, 2), "ROCm/clr@d3bfb55d7."), ((7, 2, 4), "none is known.")]
)
def test_the_bug_report(version, fix):
    lines = files("DEFAULT_KIND_OFFSET", "<b>[a](b)\n#", version)["md"].splitlines()
    assert lines[0] == r"# \<b\>\[a\](b) \#"
    assert {"    ```", "    # detail"} < set(lines)
    starts = (
        "**Version:** HIP {}.{}.{}".format(*version),
        "**Expected:**",
        "**Got:**",
        f"**Upstream fix:** {fix}",
    )
    assert all(any(line.startswith(start) for line in lines) for start in starts)


def every_memory():
    steps = [Step(Action.ALLOCATE, 0), Step(Action.REGISTER, 0), Step(Action.UNREGISTER, 0)]
    for memory in (
        memory for memory in Memory if memory not in (*PIECED_MEMORIES, Memory.IPC, Memory.VMM_OF_PEER)
    ):
        steps += [Step(Action.ALLOCATE, 1, memory, device=1), Step(Action.CLASSIFY, 1, offset=4000)]
        steps += [Step(Action.COPY, 1, source=0, offset=3000), Step(Action.COPY, 0, source=1, offset=3000)]
    return Sequence((*steps, Step(Action.FREE, 0)))


@pytest.mark.parametrize("language", ["cpp", "py"])
@pytest.mark.parametrize(
    "case",
    [
        every_memory(),
        *(Copy(Operand(memory, 64, 20, (1,)), LINE, (9,)) for memory in PIECED_MEMORIES),
        Copy(DEVICE, DEVICE, (2, 4), Mode.STREAM, variants=frozenset({Variant.EARLIER_WORK})),
        Copy(*[Operand(Memory.PAGEABLE, 9, 1, (1,))] * 2, (4,), Mode.STREAM, variants=frozenset(Variant)),
        Copy(Operand(Memory.VMM_OF_PEER, 64, 20, (1,)), LINE, (9,)),
        Copy(
            replace(LINE, memory=Memory.DEVICE, device=1),
            LINE,
            (9,),
            variants=frozenset({Variant.PEER_ACCESS}),
        ),
        Copy(LINE, LINE, (9,), Mode.STREAM, variants=frozenset({Variant.PER_THREAD_STREAM})),
        Copy(Operand(Memory.VMM, 64, 0, (1,), unmapped=True), Operand(Memory.PAGEABLE, 64, 0, (1,)), (9,)),
    ],
    ids=lambda case: " ".join(str(case).split()[:20]),
)
def test_a_right_copy_passes(tmp_path, case, language):
    done = build(tmp_path, language, case, Symptom.WRONG_BYTES, "explicit")("7.2.4")
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
