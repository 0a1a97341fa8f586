"""Searches a GPU runtime, or any copy function, for copies that it gets wrong.

Draw a case from `memkind.fuzz.strategies`, and give it to `check` with the function to test.
In `memkind fuzz`, a case goes from `cases` through `running` and `judging` to `reporting`.
"""

import sys

from memkind._driver import Memory
from memkind._quirks import Symptom
from memkind.fuzz.cases import Copy, Mode, Operand, Sequence, batches, case_from_json
from memkind.fuzz.cases.batches import Batch, BatchCall, Blocks
from memkind.fuzz.running import oracle
from memkind.fuzz.running.oracle import Call, Failure, check

# Where earlier releases defined the public classes.
sys.modules.update({f"{__name__}.batches": batches, f"{__name__}.oracle": oracle})

__all__ = [
    "Batch",
    "BatchCall",
    "Blocks",
    "Call",
    "Copy",
    "Failure",
    "Memory",
    "Mode",
    "Operand",
    "Sequence",
    "Symptom",
    "case_from_json",
    "check",
]
