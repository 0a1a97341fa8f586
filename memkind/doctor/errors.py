"""What the doctor raises."""

from memkind._core.errors import MemkindError


class DoctorError(MemkindError):
    """The doctor could not do what it was asked. What is wrong with the machine is never raised."""
