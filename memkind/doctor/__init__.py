"""Checks the runtimes, GPUs and binaries that this process would use, without loading any of them."""

from memkind.doctor.diagnosis import diagnose
from memkind.doctor.errors import DoctorError
from memkind.doctor.report import Problem, Report

__all__ = ["DoctorError", "Problem", "Report", "diagnose"]
