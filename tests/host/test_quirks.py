"""The quirk table, also for the releases that cannot be fetched."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from memkind._quirks import NEWEST_READ, NEWEST_RUN, RECORDS, Cover, Quirk, Way, decode_version, quirks_for
from memkind.cli import main
from memkind.emulator import RELEASES


@pytest.mark.parametrize(
    ("number", "version"),
    [
        (50221153, (5, 2, 21153)),
        (50731921, (5, 7, 31921)),
        (70253211, (7, 2, 53211)),
        (71526333, (7, 15, 26333)),
    ],
)
def test_version_numbers(number, version):
    assert decode_version(number) == version


@pytest.mark.parametrize(
    ("quirk", "last_without", "first", "last", "first_without"),
    [
        (Quirk.DEFAULT_KIND_OFFSET, (5, 5), (5, 6), (6, 0), (6, 1)),
        (Quirk.EMPTY_COPY_REFUSED, (5, 4), (5, 5), (6, 0), (6, 1)),
        (Quirk.WAITS_REFUSED_BESIDE_CAPTURE, (5, 4), (5, 5), (6, 0), (6, 1)),
        (Quirk.VMM_MAP_OVERFLOWS, (6, 1), (6, 2), (6, 2), (6, 3)),
        (Quirk.RANGE_SIZE_ZERO, (5, 4), (5, 5), (5, 5), (5, 6)),
        (Quirk.XNACK_CLAIMS_EVERYTHING, None, (5, 3), (5, 6), (5, 7)),
        (Quirk.HSA_MEMORY_UNKNOWN, None, (5, 3), (5, 4), (5, 5)),
        (Quirk.PAGEABLE_COPY_UNORDERED, None, (5, 3), (5, 4), (5, 5)),
        (Quirk.PITCH_TRUNCATED, None, (5, 3), (5, 7), (6, 0)),
        (Quirk.ODD_PITCH_SLOW, None, (5, 3), (7, 14), (7, 15)),
        (Quirk.SHORT_ODD_PITCH_SLOW, (7, 14), (7, 15), (7, 18), None),
        (Quirk.OVERRUN_ACCEPTED, (6, 4), (7, 0), (7, 15), None),
    ],
)
def test_affected_ranges(quirk, last_without, first, last, first_without):
    assert quirk in {*quirks_for((*first, 0))} & {*quirks_for((*last, 99999))}
    for version in filter(None, (last_without, first_without)):
        assert quirk not in quirks_for(version)


def test_an_unknown_newer_version_gets_the_newest_row():
    assert quirks_for((12, 0)) == quirks_for(NEWEST_READ) != []


def test_the_newest_version_that_has_run_is_the_emulators():
    assert max(tuple(map(int, release.split(".")))[:2] for release in RELEASES) == NEWEST_RUN


@pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)
def test_a_record_claims_nothing_without_a_witness(record):
    assert bool(record.witnesses) != bool(record.unwitnessed)
    assert record.witnesses or {record.cover(way) for way in Way} == {Cover.UNMEASURED}
    assert record.part_of in ("", *RECORDS)


def test_what_is_generated_is_up_to_date():
    subprocess.run([sys.executable, Path(__file__).parents[2] / "scripts/generate", "--check"], check=True)


def listed(capsys, *arguments):
    assert main(["quirks", "--json", *arguments]) == 0
    data = json.loads(capsys.readouterr().out)
    return {key: {one["name"]: one for one in data[key]} for key in data.keys() - {"format", "caveat"}}


def test_the_command_lists_all_records_or_one_versions(capsys):
    assert list(listed(capsys)["quirks"]) == list(RECORDS)
    names = listed(capsys, "6.0.2")["quirks"]
    assert ("DEFAULT_KIND_OFFSET" in names, "OVERRUN_ACCEPTED" in names) == (True, False)
    assert names["DEVICE_COPY_RETURNS_EARLY"]["cover"]["guard"] == "remains"


def test_the_command_lists_what_changes(capsys):
    up, down = listed(capsys, "6.0", "7.2"), listed(capsys, "7.2", "6.0")
    assert (up["added"], up["gone"]) == (down["gone"], down["added"])
    assert ("OVERRUN_ACCEPTED" in up["added"], "DEFAULT_KIND_OFFSET" in up["gone"]) == (True, True)
    assert "VOLUME_MISCHECKED" not in up["added"] | up["gone"]


def test_cover_is_that_of_the_version(capsys):
    covers = [
        listed(capsys, version)["quirks"]["CAPTURED_ON_OTHER_GPU"]["cover"] for version in ("6.0", "7.2")
    ]
    assert [cover["guard"] for cover in covers] == ["partly", "remains"]


@pytest.mark.parametrize(("version", "warns"), [("7.2", False), ("7.3", True), ("10.0", True)])
def test_the_command_needs_no_runtime_and_no_extra(version, warns):
    program = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys(["rich", "hypothesis", "elftools"]))
        from memkind.cli import main
        sys.exit(main(["quirks", "{version}"]) or "amdhip64" in open("/proc/self/maps").read())
    """
    output = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "OVERRUN_ACCEPTED" in output
    assert ("has never run on a HIP newer than 7.2" in output) == warns


@pytest.mark.parametrize("arguments", [["quirks"], ["quirks", "7.2", "7.2"], ["doctor", "--no-self-test"]])
def test_a_reader_that_has_left_gets_no_traceback(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        command = [sys.executable, "-m", "memkind", *arguments]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize(
    "arguments", [["7"], ["six"], ["6.0\x1b[2J"], ["6.0", "6.1", "6.2"], ["9" * 5000 + ".0"]]
)
def test_the_command_refuses_what_is_no_version(capsys, arguments):
    with pytest.raises(SystemExit) as stop:
        main(["quirks", *arguments])
    output = capsys.readouterr()
    assert (stop.value.code, output.out, "\x1b" in output.err) == (2, "", False)
