"""What the subcommands share."""

import argparse
import sys

from memkind._text import printable

COULD_NOT_RUN = 2


def new_parser(
    name: str, purpose: str, usage: str | None = None, epilog: str = ""
) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(f"memkind {name}", usage, purpose, epilog, allow_abbrev=False)


def complain(name: str, problem: object) -> int:
    print(printable(f"memkind {name}: {problem}"), file=sys.stderr)
    return COULD_NOT_RUN
