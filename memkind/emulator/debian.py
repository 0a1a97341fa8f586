"""Fetches a release from Debian. apt works in a private folder, so it needs no root and installs nothing."""

import getpass
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from memkind.emulator.errors import ReleaseUnavailableError
from memkind.emulator.installation import BASE_FOLDER
from memkind.emulator.progress import Report

MIRROR_VARIABLE = "MEMKIND_DEBIAN_MIRROR"
ROLLING_SUITES = ("forky", "sid", "experimental")

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_COMPLETED_BY = {"experimental": ("sid",)}  # experimental holds only what differs from sid
_RUNTIME_PACKAGE = "^libamdhip64-[0-9]+$"
_BASE_PACKAGES = ("libc6", "libgcc-s1", "libstdc++6")
_DEBIAN_ARCHIVE = re.compile(r"/debian(\.list)?/?$")
_UPSTREAM_VERSION = re.compile(r"(?:\d+:)?([\d.]*\d)")
_DOWNLOAD_STATUS = re.compile(r"dlstatus:\d+:(\d+)")
_PERCENT = 100

# Read after the system's settings, so its proxies still apply. Its hooks write to system folders.
_APT_SETTINGS = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear AptCli::Hooks;
#clear APT::Architectures;
APT::Default-Release "{suite}";
APT::Install-Recommends "false";
APT::Sandbox::User "{user}";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Acquire::GzipIndexes "false";
Dir::Cache "{folder}";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::Preferences "{folder}/empty";
Dir::Etc::PreferencesParts "{folder}/none";
Dir::Etc::SourceList "{folder}/sources.list";
Dir::Etc::SourceParts "{folder}/none";
Dir::Log "{folder}";
Dir::State "{folder}";
Dir::State::Lists "{folder}/lists";
Dir::State::status "{folder}/empty";
"""


def _run(*command: str | Path, report: Report | None = None) -> str:
    """The output of one of Debian's tools. apt's download status goes to `report`."""
    lines = []
    environment = {**os.environ, "LC_ALL": "C"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as process:
        for line in process.stdout or ():
            if report and (status := _DOWNLOAD_STATUS.match(line)):
                report("downloading", int(status[1]), _PERCENT)
            else:
                lines.append(line)
    if process.returncode:
        raise ReleaseUnavailableError(
            f"{command[0]} failed:\n{''.join(lines)}"
            f"Check the network, or set {MIRROR_VARIABLE} to a Debian mirror."
        )
    return "".join(lines)


def _archive() -> str:
    """Debian's archive as a line of sources.list gives it: options, then the address."""
    if not shutil.which("apt-get"):
        raise ReleaseUnavailableError(
            "Debian's releases are fetched with apt-get, which is not installed. Use one from conda-forge."
        )
    mirror = os.environ.get(MIRROR_VARIABLE)
    if not mirror:
        known = _run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
        mirror = next(filter(_DEBIAN_ARCHIVE.search, known), None)
    if not mirror:
        raise ReleaseUnavailableError(
            f"apt's sources name no Debian mirror. Set {MIRROR_VARIABLE} to one, and install "
            "debian-archive-keyring; or use a release from conda-forge."
        )
    mirror = re.sub(
        r"(^|\s)file:", r"\1copy:", mirror
    )  # with file:, apt would leave the packages where they are
    return mirror if mirror.startswith("[") else f"[signed-by={_KEYRING}] {mirror}"


class _Suite:
    """A private apt that sees one suite, on a system with nothing installed."""

    def __init__(self, name: str, archive: str, folder: Path) -> None:
        self._folder = folder
        self._settings = folder / "apt.conf"
        for part in ("lists/partial", "archives/partial", "none"):
            (folder / part).mkdir(parents=True)
        (folder / "empty").touch()
        suites = (name, *_COMPLETED_BY.get(name, ()))
        (folder / "sources.list").write_text("".join(f"deb {archive} {suite} main\n" for suite in suites))
        self._settings.write_text(_APT_SETTINGS.format(folder=folder, suite=name, user=getpass.getuser()))
        _run("apt-get", "-c", self._settings, "-qq", "update")

    def runtimes(self) -> dict[str, str]:
        """ROCm version: the `package=version` that holds its HIP runtime."""
        found = _run("apt-cache", "-c", self._settings, "search", "--names-only", _RUNTIME_PACKAGE)
        packages = [line.split()[0] for line in found.splitlines()]
        table = _run("apt-cache", "-c", self._settings, "madison", *packages) if packages else ""
        rows = [[cell.strip() for cell in line.split("|")] for line in table.splitlines() if "|" in line]
        return {
            upstream[1]: f"{package}={version}"
            for package, version, _ in reversed(rows)
            if (upstream := _UPSTREAM_VERSION.match(version))
        }

    def download(self, package: str, report: Report) -> list[Path]:
        options = ("-qq", "-oAPT::Status-Fd=1", "--download-only")
        _run("apt-get", "-c", self._settings, *options, "install", package, report=report)
        return sorted(self._folder.glob("archives/*.deb"))


def _unpack(archives: Sequence[Path], folder: Path, report: Report) -> None:
    for done, archive in enumerate(archives):
        report("unpacking", done, len(archives))
        is_base = archive.name.partition("_")[0] in _BASE_PACKAGES
        _run("dpkg-deb", "--extract", archive, folder / BASE_FOLDER if is_base else folder)


def fetch(version: str, suites: Sequence[str], folder: Path, scratch: Path, report: Report) -> None:
    """Unpacks ROCm `version` and its dependencies in `folder`, from the first suite that carries it."""
    archive = _archive()
    others: set[str] = set()
    for name in suites:
        report(f"reading the index of {name}")
        suite = _Suite(name, archive, scratch / name)
        runtimes = suite.runtimes()
        if version in runtimes:
            report("downloading")
            _unpack(suite.download(runtimes[version], report), folder, report)
            return
        others.update(runtimes)
    offer = " or ".join(f"`memkind emulate debian:{other}`" for other in sorted(others))
    raise ReleaseUnavailableError(
        f"Debian does not carry ROCm {version} (looked in {', '.join(suites)}). "
        + (f"For what it has now, use {offer}." if offer else "See `memkind emulate --list` for others.")
    )
