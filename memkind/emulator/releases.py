"""The releases that can be fetched, and where each comes from."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path

from memkind.emulator import cache, debian, installation
from memkind.emulator.errors import ReleaseUnavailableError
from memkind.emulator.progress import reporting


@dataclass(frozen=True)
class Release:
    version: str
    suites: tuple[str, ...] = ()
    """The Debian suites to look in, in order. With none, the release comes from conda-forge."""

    @property
    def source(self) -> str:
        return f"Debian {self.suites[0]}" if self.suites else "conda-forge"

    @property
    def rolling(self) -> bool:
        """Whether its source will one day replace it."""
        return any(suite in debian.ROLLING_SUITES for suite in self.suites)

    @property
    def folder(self) -> Path:
        return cache.root() / "releases" / f"{'debian' if self.suites else 'conda'}-{self.version}"

    def fetch(self) -> Path:
        """The folder that holds the release. Only the first call needs the network."""
        return cache.ensure(self.folder, self._download)

    def _download(self, folder: Path, scratch: Path) -> None:
        with reporting(f"Fetching ROCm {self.version} from {self.source}") as report:
            if self.suites:
                debian.fetch(self.version, self.suites, folder, scratch, report)
            elif importlib.util.find_spec("rattler"):
                from memkind.emulator import conda  # py-rattler is slow to import

                conda.fetch(self.version, folder, scratch, report)
            else:
                raise ReleaseUnavailableError(
                    f"fetching ROCm {self.version} needs py-rattler, which free-threaded Python cannot have. "
                    f"With the `emulator` extra in an ordinary Python, run `memkind emulate {self.version} "
                    "-c pass` once. All Pythons share the cache."
                )
        installation.find_library(folder)  # raises, so that an unusable download is not kept


CATALOGUE = {
    release.version: release
    for release in (
        Release("5.2.3", ("bookworm",)),
        Release("5.7.1", ("trixie",)),
        Release("6.0.2"),
        Release("6.1.0"),
        Release("6.3.3"),
        Release("6.4.3", ("forky", "sid")),
        Release("7.2.4", ("experimental", "forky")),
    )
}
RELEASES = tuple(CATALOGUE)

_FROM_ROLLING_DEBIAN = re.compile(r"debian:(\d+(?:\.\d+)*)")


def named(name: str) -> Release | None:
    """One of the catalogue, or `debian:VERSION` for whatever has replaced one."""
    if match := _FROM_ROLLING_DEBIAN.fullmatch(name):
        return Release(match[1], debian.ROLLING_SUITES)
    return CATALOGUE.get(name)
