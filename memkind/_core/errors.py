"""What memkind raises."""


class MemkindError(Exception):
    """Base of memkind's own errors. It is itself raised for a memory type that memkind does not know.

    Example:
        >>> issubclass(memkind.InvalidCopyError, memkind.MemkindError)
        True
    """


class InvalidCopyError(MemkindError, ValueError):
    """The arguments describe no valid copy. No byte was written.

    Example:
        >>> try:
        ...     memkind.copy(np.zeros(2), np.zeros(3))
        ... except memkind.InvalidCopyError as error:
        ...     print(error)
        dst has shape (2,) and src (3,); nothing is broadcast, so make them equal
    """


class UncapturableError(InvalidCopyError):
    """The copy is valid, but a graph cannot hold it. The capture is still valid.

    A `Pending` raises it too, if its copy was captured.

    Example:
        >>> issubclass(memkind.UncapturableError, memkind.InvalidCopyError)
        True
    """


class DeadStreamError(InvalidCopyError):
    """The handle is no live stream."""


class NoRuntimeError(MemkindError):
    """No HIP runtime or CUDA driver could be found, or this process cannot use it.

    Example:
        >>> try:
        ...     platform = memkind.runtime().platform
        ... except memkind.NoRuntimeError:
        ...     platform = None
    """


class KernelError(MemkindError):
    """The kernels could not be built, or failed their check. Copies go on without them."""


class RuntimeCallError(MemkindError, RuntimeError):
    """The runtime's `function` failed with the status `code`, which it calls `name`.

    Example:
        >>> print(memkind.RuntimeCallError("hipMalloc", 2, "hipErrorOutOfMemory"))
        hipMalloc failed with hipErrorOutOfMemory (2)
    """

    def __init__(self, function: str, code: int, name: str) -> None:
        super().__init__(function, code, name)
        self.function = function
        self.code = code
        self.name = name

    def __str__(self) -> str:
        return f"{self.function} failed with {self.name} ({self.code})"
