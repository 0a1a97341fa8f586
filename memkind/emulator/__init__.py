"""Runs programs on unmodified ROCm runtimes, with a software HSA agent in place of the GPUs."""

from memkind.emulator.errors import NOT_MODELLED_STATUS, EmulatorError, ReleaseUnavailableError
from memkind.emulator.launch import Launch, prepare
from memkind.emulator.machine import Machine
from memkind.emulator.releases import RELEASES

__all__ = [
    "NOT_MODELLED_STATUS",
    "RELEASES",
    "EmulatorError",
    "Launch",
    "Machine",
    "ReleaseUnavailableError",
    "prepare",
]
