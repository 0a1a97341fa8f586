"""What memkind raises."""


class MemkindError(Exception):
    """Base of memkind's own errors."""


class InvalidCopyError(MemkindError, ValueError):
    """The arguments describe no valid copy. No byte was written."""


class UncapturableError(InvalidCopyError):
    """The copy is valid, but a graph cannot hold it. The capture is still valid."""


class DeadStreamError(InvalidCopyError):
    """The handle is no live stream."""


class NoRuntimeError(MemkindError):
    """No HIP runtime or CUDA driver could be found, or this process cannot use it."""


class KernelError(MemkindError):
    """The kernels could not be built, or failed their check. Copies go on without them."""


class RuntimeCallError(MemkindError, RuntimeError):
    """The runtime's `function` failed with the status `code`, which it calls `name`."""

    def __init__(self, function: str, code: int, name: str) -> None:
        super().__init__(function, code, name)
        self.function = function
        self.code = code
        self.name = name

    def __str__(self) -> str:
        return f"{self.function} failed with {self.name} ({self.code})"
