"""What each HIP release gets wrong. Versions are HIP's (major, minor): ROCm 10.0 is HIP 7.15."""

from memkind._quirks.model import NEWEST_READ, NEWEST_RUN, Cover, Record, Symptom, Way, Witness
from memkind._quirks.records import Quirk

__all__ = ["NEWEST_READ", "NEWEST_RUN", "RECORDS", "Cover", "Quirk", "Record", "Symptom", "Way", "Witness"]

RECORDS = {name: record for name, record in vars(Quirk).items() if isinstance(record, Record)}


def quirks_for(version: tuple[int, ...], platform: str = "hip") -> list[Record]:
    if platform == "cuda":
        return [record for record in RECORDS.values() if record.on_cuda]
    return [record for record in RECORDS.values() if platform == "hip" and record.affects(version)]


def decode_version(number: int) -> tuple[int, int, int]:
    """(major, minor, build) from hipRuntimeGetVersion's number."""
    return number // 10_000_000, number // 100_000 % 100, number % 100_000
