"""The quirk table, also for the releases that cannot be fetched."""

import pytest

from memkind._core.runtimes.quirks import NEWEST, Quirk, decode_version, quirks_for


@pytest.mark.parametrize(
    ("number", "version"),
    [
        (50221153, (5, 2, 21153)),
        (50731921, (5, 7, 31921)),
        (70253211, (7, 2, 53211)),
        (71526333, (7, 15, 26333)),
    ],
)
def test_version_numbers(number, version):
    assert decode_version(number) == version


@pytest.mark.parametrize(
    ("quirk", "last_without", "first", "last", "first_without"),
    [
        (Quirk.DEFAULT_KIND_OFFSET, (5, 5), (5, 6), (6, 0), (6, 1)),
        (Quirk.EMPTY_COPY_REFUSED, (5, 4), (5, 5), (6, 0), (6, 1)),
        (Quirk.WAITS_REFUSED_BESIDE_CAPTURE, (5, 4), (5, 5), (6, 0), (6, 1)),
        (Quirk.VMM_MAP_OVERFLOWS, (6, 1), (6, 2), (6, 2), (6, 3)),
        (Quirk.RANGE_SIZE_ZERO, (5, 4), (5, 5), (5, 5), (5, 6)),
        (Quirk.XNACK_CLAIMS_EVERYTHING, None, (5, 3), (5, 6), (5, 7)),
        (Quirk.HSA_MEMORY_UNKNOWN, None, (5, 3), (5, 4), (5, 5)),
        (Quirk.PAGEABLE_COPY_UNORDERED, None, (5, 3), (5, 4), (5, 5)),
        (Quirk.PITCH_TRUNCATED, None, (5, 3), (5, 7), (6, 0)),
        (Quirk.ODD_PITCH_SLOW, None, (5, 3), (7, 14), (7, 15)),
        (Quirk.SHORT_ODD_PITCH_SLOW, (7, 14), (7, 15), (7, 18), None),
        (Quirk.OVERRUN_ACCEPTED, (6, 4), (7, 0), (7, 15), None),
    ],
)
def test_affected_ranges(quirk, last_without, first, last, first_without):
    assert quirk in quirks_for((*first, 0)) & quirks_for((*last, 99999))
    for version in filter(None, (last_without, first_without)):
        assert quirk not in quirks_for(version)


def test_an_unknown_newer_version_gets_the_newest_row():
    assert quirks_for((12, 0)) == quirks_for(NEWEST) != frozenset()
