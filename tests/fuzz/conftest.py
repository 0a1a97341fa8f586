"""Runs `memkind fuzz` as a user would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import emulated
import pytest

HERE = Path(__file__).parent


@dataclass
class Result:
    status: int
    output: str
    errors: str
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def run(self, target=None):
        return next(run for run in self.report["runs"] if target in (None, run["target"]))

    def findings(self, target=None, subject=None):
        """By cause."""
        findings = self.run(target)["findings"]
        return {one["cause"]: one for one in findings if subject is None or subject in one["failures"]}


class Fuzzer:
    def __init__(self, folders):
        self._folders = folders

    def start(self, *arguments, emulate=(), subjects=(), env=None):
        """Its working folder is this one, where it finds planted.py."""
        folder = self._folders.mktemp("fuzz")
        for release in emulate:
            emulated.require(release)
        command = [sys.executable, "-m", "memkind", "fuzz", "--seed=1", f"--reproducers={folder}"]
        command += [f"--json={folder}/report.json", f"--junit={folder}/junit.xml", *map(str, arguments)]
        command += [f"--emulate={release}" for release in emulate]
        command += [f"--subject={name}" for name in subjects]
        process = subprocess.Popen(
            command,
            cwd=HERE,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        return process, folder

    def finish(self, process, folder):
        try:
            output, errors = process.communicate(timeout=600)
        finally:
            process.kill()
        assert "Traceback" not in errors, errors
        return Result(process.returncode, output, errors, folder)

    def __call__(self, *arguments, **options):
        return self.finish(*self.start(*arguments, **options))


@pytest.fixture(scope="session")
def fuzz(tmp_path_factory):
    return Fuzzer(tmp_path_factory)
