"""Drop-ins for hip-python and CuPy, whose copy calls go through memkind.

    from memkind.compat import hip              # for: from hip import hip
    from memkind.compat import cupy as runtime  # for: from cupy.cuda import runtime

Importing this package imports neither library.
"""

from memkind.compat._patch import install, uninstall

__all__ = ["install", "uninstall"]
