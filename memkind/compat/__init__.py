"""Drop-ins for hip-python and CuPy, whose copy calls go through memkind.

    from memkind.compat import hip              # for: from hip import hip
    from memkind.compat import cupy as runtime  # for: from cupy.cuda import runtime

`install(arrays=True)` also takes over CuPy's and PyTorch's own transfers.
Importing this package imports none of these libraries.
"""

from memkind.compat._patch import install, uninstall

__all__ = ["install", "uninstall"]
