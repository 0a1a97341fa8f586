"""Fetches a release from conda-forge with py-rattler."""

import asyncio
import os
from pathlib import Path

import rattler
from rattler.exceptions import GatewayError, InstallerError, SolverError

from memkind.emulator.errors import ReleaseUnavailableError
from memkind.emulator.progress import Report

CHANNEL_VARIABLE = "MEMKIND_CONDA_CHANNEL"
_PACKAGE = "hip-runtime-amd"


class _PackageCounter(rattler.InstallerReporter):
    def __init__(self, report: Report, total: int) -> None:
        self._report, self._total, self._done = report, total, 0

    def on_link_complete(self, index: int) -> None:
        self._done += 1
        self._report("downloading", self._done, self._total)


async def _install(version: str, channel: str, folder: Path, scratch: Path, report: Report) -> None:
    client = rattler.Client.from_config(rattler.Config.load_from_default_locations("memkind"))
    report("reading the index")
    records = await rattler.solve(
        [channel],
        [f"{_PACKAGE} =={version}"],
        gateway=rattler.Gateway(cache_dir=scratch / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    report("downloading", 0, len(records))
    await rattler.install(
        records,
        folder,
        cache_dir=scratch / "packages",
        client=client,
        execute_link_scripts=False,
        show_progress=False,
        reporter=_PackageCounter(report, len(records)),  # type: ignore[abstract]  # its hooks are optional
    )


def fetch(version: str, folder: Path, scratch: Path, report: Report) -> None:
    """Installs ROCm `version` and its dependencies in `folder`."""
    channel = os.environ.get(CHANNEL_VARIABLE) or "conda-forge"
    try:
        asyncio.run(_install(version, channel, folder, scratch, report))
    except (GatewayError, InstallerError, SolverError) as error:
        raise ReleaseUnavailableError(
            f"cannot fetch ROCm {version} from {channel}: {str(error).strip()}\n"
            f"Check the network, or set {CHANNEL_VARIABLE} to a mirror of conda-forge."
        ) from error
