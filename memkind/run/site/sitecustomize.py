"""Every Python below `memkind run` imports this as it starts, so it keeps to what any version can read."""

import os
import sys

_here = os.path.dirname(__file__)
sys.path[:] = [folder for folder in sys.path if folder != _here]
if os.environ.get("MEMKIND_RUN_PREFIX") == sys.prefix:  # another Python may have no memkind, or another one
    import runpy

    runpy.run_path(os.path.join(os.path.dirname(_here), "startup.py"), run_name="memkind.run.startup")

# Hands over to the one that this hides. If there is none, Python ignores the error as usual.
_this = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
