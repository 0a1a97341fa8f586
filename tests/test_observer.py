"""An observing guard is given the witnesses. It must change none, and name their faults."""

import contextlib
import tempfile
from pathlib import Path

import emulated
import pytest
from guard_lines import faults

from memkind._quirks import Quirk, quirks_for
from memkind.emulator import prepare
from memkind.fuzz.cases.calls import function_for
from memkind.fuzz.cases.witnesses import case_of
from memkind.fuzz.running.runner import Crew, Target
from memkind.guard.launch import guarded


def harmless_witnesses(release):
    """Those of copies and fills that cost no process, by record."""
    version = tuple(map(int, release.split(".")))
    return {
        record: [case_of(one) for one in record.witnesses_on(version, ()) if one.shape and not one.scenario]
        for record in quirks_for(version)
        if not any(effect.fatal for effect in record.effects) or record is Quirk.DEFAULT_KIND_OFFSET
    }


def run(release, cases, **settings):
    """The outcomes, and the faults that an observer named."""
    emulated.require(release)
    launch = prepare(release)
    with tempfile.NamedTemporaryFile() as log:
        environment = (
            guarded(launch.env, LOG=log.name, MODE="observe", **settings) if settings else launch.env
        )
        subjects = ["default", "explicit"]
        with contextlib.closing(Crew(Target(release, launch.python, environment), subjects, 20)) as crew:
            crew.unavailable.update(crew.await_start().unavailable)
            outcomes = [crew.run(dict.fromkeys(subjects, case), patient=True) for case in cases]
        return outcomes, faults(Path(log.name).read_text(), "seeing")


@pytest.mark.parametrize("release", ["6.0.2", "7.2.4"])
def test_it_changes_no_call_and_names_every_fault(release):
    witnesses = harmless_witnesses(release)
    cases = [case for some in witnesses.values() for case in some]
    (raw, _), (observed, named) = run(release, cases), run(release, cases, AS="")
    assert observed == raw
    shown = {record.name for record, some in witnesses.items() if some}
    assert shown - named == {"MEMSET_OVERRUN_ACCEPTED"}
    assert "an overrun" in named


def test_on_an_old_release_it_sees_what_it_would_on_the_new_one():
    newer_calls = ("Batch", "3DPeer", "D2D")
    cases = [case for some in harmless_witnesses("7.2.4").values() for case in some]
    cases = [case for case in cases if not any(part in function_for(case) for part in newer_calls)]
    (_, predicted), (_, today), (_, real) = (
        run(release, cases, AS=version)
        for release, version in (("6.3.3", "7.2"), ("6.3.3", ""), ("7.2.4", ""))
    )
    assert predicted == real
    assert {"PAGEABLE_SOURCE_READ_LATE", "CAPTURED_COPY_NEVER_RUNS"} <= predicted - today
