from typing import Never, final

@final
class Pending:
    """The handle of one copy that was made with `blocking=False`. Only such a call makes one.

    It works from any thread, also after its stream has been destroyed. Dropping it changes nothing.

    Example:
        >>> dst, src = np.zeros(4), np.ones(4)
        >>> pending = memkind.copy(dst, src, blocking=False)
        >>> pending.wait(timeout=5)
        >>> pending.done()
        True
    """

    def __init__(self, *args: Never, **kwargs: Never) -> None: ...
    def done(self) -> bool:
        """Whether the bytes have arrived. It does not wait.

        Raises:
            UncapturableError: The copy was captured in a graph.
            RuntimeCallError: The GPU's work failed.
        """
    def wait(self, timeout: float | None = None) -> None:
        """Waits for this copy, and not for later work on its stream. Other threads run meanwhile.

        Parameters:
            timeout: The most seconds to wait, or None for no limit.

        Raises:
            TimeoutError: The time is up. The copy goes on, and can be waited for again.
            UncapturableError: The copy was captured in a graph.
            RuntimeCallError: The GPU's work failed.
            ValueError: `timeout` is negative.
        """
