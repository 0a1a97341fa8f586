"""How the emulator fails."""

from memkind._core.errors import MemkindError

# Exit status of a process that needed something the agent lacks. agent/report.cpp has the same number.
NOT_MODELLED_STATUS = 86


class EmulatorError(MemkindError):
    """The emulator cannot do what was asked."""


class ReleaseUnavailableError(EmulatorError):
    """The release is not in the cache, and its source is out of reach or does not carry it."""
