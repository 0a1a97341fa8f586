"""The command's arguments, exit statuses, replays and interruption."""

import json
import signal
import time

import emulated
import fuzz_reports
import pytest

import docs
from memkind.cli import main
from memkind.fuzz.judging.search import Search

RELEASE = emulated.quickest()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seconds=0"], "0 is out of range"),
        (["--seconds=nan"], "nan is out of range"),
        (["--cases=1.5"], "--cases: invalid number"),
        (["--cases=1", "--seconds=1"], "not allowed with"),
        (["--subject=fast"], "'fast' is unknown; give default"),
        (["--subject=default", "--fail-on=memkind"], "could never fail"),
        (["--baseline=a", "--replay=b"], "leave out --replay"),
        (["--json=no/such/folder.json"], "cannot be written"),
    ],
)
def test_bad_arguments(capsys, arguments, message):
    with pytest.raises(SystemExit) as stop:
        main(["fuzz", *arguments])
    assert stop.value.code == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argument", "message"),
    [("--hip-library=missing.so", "missing.so cannot be used"), ("--emulate=1.2.3", "neither a release nor")],
)
def test_a_missing_runtime(fuzz, argument, message):
    result = fuzz(argument, "--subject=default")
    assert result.status == 2
    assert message in result.errors
    assert "<error " in (result.folder / "junit.xml").read_text()


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("absent:copy", "No module named 'absent'"),
        ("planted:not_a_function", "not a function"),
        ("planted:implements_nothing", "no case could be tested"),
    ],
)
def test_an_unusable_subject(fuzz, subject, message):
    result = fuzz("--cases=2", emulate=[RELEASE], subjects=[subject])
    assert result.status == 2
    assert message in result.errors


@pytest.mark.parametrize(("policy", "status"), [("any", 1), ("new", 0)])
def test_replay_of_a_stored_report(fuzz, policy, status):
    result = fuzz(
        "--replay", fuzz_reports.STORED[1], f"--fail-on={policy}", emulate=[RELEASE], subjects=["default"]
    )
    assert result.run()["replayed"] == {
        "DEFAULT_KIND_OFFSET": "passed",
        "OLD_TYPE_NUMBERS": "passed",
        "VOLUME_MISCHECKED": "failed",
    }
    assert list(result.findings()) == ["VOLUME_MISCHECKED"]
    assert result.status == status


def test_a_stored_overrun_may_not_leave_the_fuzzers_memory(fuzz, tmp_path):
    side = {"memory": "pageable", "nbytes": 1, "offset": 0, "strides": [1]}
    finding = {"cause": "wild", "case": {"dst": side, "src": side, "shape": [10**6]}}
    path = tmp_path / "report.json"
    path.write_text(json.dumps({"format": 1, "runs": [{"findings": [finding]}]}))
    result = fuzz("--replay", path, emulate=[RELEASE], subjects=["default"])
    assert result.run()["replayed"] == {"wild": "not tested"}


def test_the_same_seed_gives_the_same_report(fuzz):
    def report(seed):
        options = {"emulate": [RELEASE], "subjects": ["planted:refuses_odd_widths"]}
        result = fuzz("--cases=12", f"--seed={seed}", "--fail-on=new", **options)
        assert result.status == 1
        return {**result.run(), "seconds": None}

    assert report(5) == report(5) != report(6)


def test_ctrl_c_gives_the_report_so_far(fuzz, tmp_path):
    signs = tmp_path / "signs"
    process, folder = fuzz.start(
        "--seconds=500", emulate=[RELEASE], subjects=["planted:refuses_noisily"], env={"PLANTED_SIGNS": signs}
    )
    while process.poll() is None and not (signs.exists() and signs.stat().st_size > 100):
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    result = fuzz.finish(process, folder)
    assert result.report["interrupted"]
    assert "false refusal" in [finding["symptom"] for finding in result.findings().values()]
    assert (result.status, "Interrupted" in result.output) == (1, True)


def test_an_interrupt_that_python_drops_still_ends_the_search(monkeypatch, capsys):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    monkeypatch.setattr(Search, "examine", lambda *_: Interrupted() and None)
    monkeypatch.setattr(Search, "try_witnesses", lambda _: None)
    assert main(["fuzz", f"--emulate={RELEASE}", "--subject=memkind", "--cases=3"]) == 2
    assert "Interrupted" in capsys.readouterr().out


def test_the_documented_example(tmp_path):
    (example,) = docs.examples("fuzzing.md")
    (tmp_path / "test_example.py").write_text(example)
    done = emulated.run(RELEASE, ["-m", "pytest", "-q"], cwd=tmp_path)
    assert "1 passed" in done.stdout, done.stdout
