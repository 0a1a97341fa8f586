"""Which package brought a file, and which files a Python package brought. Nothing is imported."""

import csv
import importlib.util
import json
import os
import re
import subprocess
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from memkind.doctor.errors import DoctorError

_TOOL_TIMEOUT_SECONDS = 10


def tool_output(*command: str) -> str:
    """What a system tool prints, or nothing if it is absent or fails."""
    try:
        return subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TOOL_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def recorded_files(distribution: metadata.Distribution, pattern: str = "") -> Iterator[Path]:
    """Its files whose record matches `pattern`. `Distribution.files` would take seconds on large wheels."""
    wanted = re.compile(pattern).search
    for row in csv.reader(filter(wanted, (distribution.read_text("RECORD") or "").splitlines())):
        if row:
            yield Path(str(distribution.locate_file(row[0])))


def wheel_files(pattern: str) -> dict[str, str]:
    """The real path of each matching file in any installed wheel, and that wheel."""
    return {
        os.path.realpath(path): f"{distribution.name} {distribution.version} (pip)"
        for distribution in metadata.distributions()
        for path in recorded_files(distribution, pattern)
    }


def python_package_files(name: str) -> list[Path]:
    """The files of a distribution, or else of a top-level module."""
    try:
        files = list(recorded_files(metadata.distribution(name)))
    except (metadata.PackageNotFoundError, ValueError):
        files = []
    # An editable install records none of its code, and a dotted name would import its parent.
    spec = importlib.util.find_spec(name) if name.isidentifier() and name != "__main__" else None
    if spec and spec.submodule_search_locations:
        files += [path for folder in spec.submodule_search_locations for path in Path(folder).rglob("*")]
    elif spec and spec.origin and spec.has_location:
        files.append(Path(spec.origin))
    if not files:
        raise DoctorError(
            f"No Python package {name!r} is installed. Give the name that pip or `import` takes, "
            "or give a library with --binary."
        )
    return sorted({Path(os.path.realpath(path)) for path in files if os.path.isfile(path)})


def system_owner(path: str) -> str | None:
    """The conda, Debian or RPM package of a file."""
    return _conda_owner(Path(path)) or _debian_owner(path) or _rpm_owner(path)


def _conda_owner(path: Path) -> str | None:
    for prefix in path.parents:
        name = str(path.relative_to(prefix))
        for record in prefix.glob("conda-meta/*.json"):
            try:
                text = record.read_text()
                if name in text and name in (package := json.loads(text))["files"]:
                    return f"{package['name']} {package['version']} (conda)"
            except (OSError, ValueError, KeyError):
                continue
    return None


def _debian_owner(path: str) -> str | None:
    package = re.match(r"[\w.+-]+(?::\w+)?(?=[:,] )", tool_output("dpkg-query", "--search", path))
    if not package:
        return None
    return (
        tool_output("dpkg-query", "--show", "--showformat=${Package} ${Version} (dpkg)", package[0]) or None
    )


def _rpm_owner(path: str) -> str | None:
    return tool_output("rpm", "--query", "--file", "--queryformat=%{NAME} %{VERSION} (rpm)", path) or None
