"""Holds the records of faults to what their witnesses do on each release: raw, and through every way."""

import collections
import contextlib
import copy

import emulated
import packages
import pytest
from guard_lines import faults

from memkind._quirks import RECORDS, Cover, Quirk, Symptom, Way
from memkind._quirks.model import Limit
from memkind.emulator import RELEASES, Machine, prepare
from memkind.fuzz import Copy
from memkind.fuzz.cases.traits import traits
from memkind.fuzz.cases.witnesses import case_of
from memkind.fuzz.judging import causes
from memkind.fuzz.judging.cover import measure_cover
from memkind.fuzz.running.runner import Crew, Target
from memkind.fuzz.subjects import RAW_SUBJECTS

# Each machine, with the needs of the witnesses that it runs.
MACHINES = {
    Machine(): ("", "emulator", "aliases"),
    Machine(svm=True, partitions=True): ("", "emulator", "partitions"),
    Machine(peer_access=False): ("no peer access",),
    Machine(gpus=("gfx90a",), xnack=True): ("XNACK",),
}
TIMEOUT = 5


def raw_symptoms(crew, case):
    """By subject. A second crash of one copy would cost a process, and say no more."""
    symptoms, was_tested = {}, False
    for subject in RAW_SUBJECTS:
        outcome = crew.run({subject: case}, patient=True)[subject]
        assert not outcome.blocked, outcome.untested
        was_tested |= not outcome.untested
        if outcome.symptom:
            symptoms[subject] = outcome.symptom
            if outcome.symptom.fatal and isinstance(case, Copy):
                break
    return symptoms if was_tested else None


def judge_witness(crew, version, record, case, covers):
    """Yields where the record is wrong, and adds to `covers` what each way made of the case."""
    symptoms = raw_symptoms(crew, case)
    if record.affects(version) and not symptoms:
        yield f"is listed, but a witness {'cannot run' if symptoms is None else 'passes'}"
    for subject, symptom in (symptoms or {}).items():
        listed = [
            one.name for one in causes.suspects(case, subject, symptom, version) if one.affects(version)
        ]
        if not record.affects(version) and not set(listed) - {record.name}:
            yield f"is not listed, but a witness ends in {symptom.value}"
        elif record.affects(version) and not (record.name in listed and symptom in record.effects):
            yield f"has no effect or no rule for {symptom.value}"
    if record.affects(version) and symptoms:
        for way, cover in measure_cover(crew, Way, case, set(symptoms.values())).items():
            covers[way].append(cover)
            claimed = record.cover_of_case(way, version, traits(case))
            if claimed is not Cover.overall([cover, claimed]):
                yield f"says {claimed.value} for the {way.value}, but a witness is {cover.value}"


def judge_report(record, version, report):
    """The guard must admit a fault that it leaves, say what to do, and not cry wolf."""
    cover = record.cover(Way.GUARD, version)
    is_admitted = record.name in faults(report, "LEAVING", "refusing")
    is_of_a_call = any(one.shape and not one.scenario for one in record.witnesses)
    if cover in (Cover.REMAINS, Cover.PARTLY) and is_of_a_call and not is_admitted:
        yield "is left by the guard, which does not say so"
    if cover.is_safe and record.name in faults(report, "LEAVING"):
        yield "is covered by the guard, which says that it leaves it"
    if is_admitted and not record.if_left:
        yield "has no advice for the guard to give"


def disagreements(release, records, log):
    emulated.require(release)
    found, covers = [], collections.defaultdict(lambda: collections.defaultdict(list))
    for machine, needs in MACHINES.items():
        if not any(witness.needs in needs for record in records for witness in record.witnesses):
            continue
        launch = prepare(release, machine)
        environment = launch.env | packages.environment(packages.HIP_PYTHON_10)
        target = Target(release, launch.python, environment | {"MEMKIND_GUARD_LOG": str(log)})
        with contextlib.closing(Crew(target, RAW_SUBJECTS[:1], TIMEOUT)) as crew:
            runtime = crew.await_start()
            assert set(needs) <= {"", *runtime.features}
            crew.unavailable.update(runtime.unavailable)
            for record in records:
                for witness in record.witnesses_on(runtime.version, runtime.features):
                    if witness.needs in needs:
                        flaws = judge_witness(crew, runtime.version, record, case_of(witness), covers[record])
                        found += [f"{record.name} {flaw}: {witness}" for flaw in flaws]
    for record in (record for record in records if record.affects(runtime.version)):
        found += [f"{record.name} {flaw}" for flaw in judge_report(record, runtime.version, log.read_text())]
        for way in Way:
            seen, claimed = Cover.overall(covers[record][way]), record.cover(way, runtime.version)
            if seen is not claimed:
                found.append(f"{record.name} says {claimed.value} for the {way.value}, and not {seen.value}")
    return found


@pytest.mark.parametrize("release", RELEASES)
def test_the_records_say_what_their_witnesses_do(release, tmp_path):
    records = [record for record in RECORDS.values() if record.versions]
    assert disagreements(release, records, tmp_path / "log") == []


def test_the_strict_guard_leaves_no_wrong_bytes():
    silent = (one for one in RECORDS.values() if one.witnesses and Symptom.WRONG_BYTES in one.effects)
    assert [one for one in silent if not one.cover(Way.STRICT_GUARD).is_safe] == [Quirk.VMM_COPIES_LOST]


def test_a_wrong_record_is_noticed(tmp_path):
    def altered(record, **changes):
        record = copy.copy(record)
        vars(record).update(changes)
        return record

    expected = {
        altered(Quirk.PITCH_TRUNCATED, versions="all"): "is listed, but a witness passes",
        altered(Quirk.DRIVER_3D_NOT_CAPTURED, versions="to 6.0"): "is not listed, but",
        altered(Quirk.DEVICE_COPY_RETURNS_EARLY, avoided_by=list(Way)): "says avoided for the guard",
        altered(Quirk.MEMSET_IGNORES_SLICE_PITCH, avoided_by=[]): "is left by the guard, which does not say",
        altered(Quirk.HOST_NODE_REFUSED, if_left=""): "has no advice",
        altered(Quirk.CAPTURED_ON_OTHER_GPU, refused_by=[]): "says remains for the engine",
        altered(Quirk.STREAMS_UNCHECKED, limits=[Limit([Way.HEADER], "node call")]): "says partly for the",
        altered(Quirk.MEMSET_NODE_MISCHECKED, effects=[]): "has no effect or no rule",
    }
    found = disagreements(emulated.quickest(), list(expected), tmp_path / "log")
    for record, text in expected.items():
        assert any(line.startswith(f"{record.name} {text}") for line in found), found
