"""Where compiled code finds memkind."""

from pathlib import Path


def get_include() -> str:
    """The folder that holds memkind.h and memkind.pxd."""
    return str(Path(__file__).with_name("include"))
