"""Searches a GPU runtime, or any copy function, for copies that it gets wrong.

Draw a case from `memkind.fuzz.strategies`, and give it to `check` with the function to test.
"""

from memkind._driver import Memory
from memkind.fuzz.batches import Batch, BatchCall, Blocks
from memkind.fuzz.cases import Copy, Mode, Operand, Sequence, case_from_json
from memkind.fuzz.oracle import Call, Failure, Symptom, check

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
