"""The checker's verdicts. Each kernel runs both without a mistake and with one."""

from typing import NamedTuple

import numpy as np
import pytest

from cuda_dispatch import run_checked

READ, ATOMIC, WRITE = 0, 3, 6  # as in checker.h


class Party(NamedTuple):
    event: int
    thread: int
    block: int
    place: int

    @property
    def line(self):
        return self.place & 0xFFFF


class Fault(NamedTuple):
    kind: str
    parties: list[Party]
    offset: int  # of its address, in the kernel's array
    details: tuple[int, ...]


@pytest.fixture
def check(launch):
    """Gives the fault, or the array if there is none."""

    def run(name, configuration, n, size=64, serial=False):
        out = np.zeros(size, np.int32)
        written = [out.ctypes.data, out.ctypes.data + out.nbytes]
        found = run_checked(lambda: launch(name, configuration, out, n), written, serial)
        if found is None:
            return out.tolist()
        kind, words, address, details = found
        parties = [Party(*words[start : start + 4]) for start in range(0, len(words), 4)]
        return Fault(kind, parties, address - written[0], details)

    return run


def test_a_missing_barrier_is_a_race_that_names_both_threads(check):
    assert check("reverse", (1, 64), False) == [0] * 64
    kind, (writer, reader), _, (site, offset) = check("reverse", (1, 64), True)
    assert (kind, writer.event, writer.line, reader.event, reader.line) == ("race", WRITE, 2, READ, 3)
    assert (writer.thread + reader.thread, site, offset) == (63, 1, 4 * writer.thread)


def test_a_warp_operation_orders_only_the_lanes_in_its_mask(check):
    assert check("swap_with_neighbour", (1, 32), False, size=32) == [lane ^ 1 for lane in range(32)]
    kind, (reader, writer), *_ = check("swap_with_neighbour", (1, 32), True)
    assert (kind, reader.thread ^ writer.thread) == ("race", 1)


def test_blocks_may_store_one_value_in_a_cell_but_not_two(check):
    assert check("store_in_one_cell", (20, 1), False, size=4) == [0, 0, 0, 9]
    kind, (second, first), offset, _ = check("store_in_one_cell", (20, 1), True)
    assert (kind, offset) == ("race", 12) and first.block != second.block


def test_atomics_race_with_reads_but_not_with_one_another(check):
    assert check("count_threads", (8, 50), False, size=1) == [400]
    kind, parties, *_ = check("count_threads", (1, 50), True)
    assert (kind, [party.event for party in parties]) == ("race", [READ, ATOMIC])


def test_accesses_of_different_sizes_race_only_where_they_overlap(check):
    assert check("word_and_byte", (1, 2), 8, size=3) == [0, -1, 5]
    for byte in range(4, 8):
        fault = check("word_and_byte", (1, 2), byte)
        assert (fault.kind, fault.offset) == ("race", byte)


def test_a_store_is_watched_across_pages(check):
    assert check("long_store", (1, 2), 3000, size=800) == [0] * 800
    for byte in (0, 1500, 2999):
        fault = check("long_store", (1, 2), byte, size=800)
        assert (fault.kind, fault.offset) == ("race", byte)


def test_shared_memory_is_uninitialised_in_each_block(check):
    assert check("read_shared", (5, 1), False, size=5, serial=True) == [7] * 5
    kind, (reader,), _, details = check("read_shared", (5, 1), True, size=5, serial=True)
    assert (kind, reader.block, reader.line, details) == ("uninitialised", 4, 2, (1, 8))


def test_a_local_array_is_uninitialised_item_by_item(check):
    assert check("read_local", (1, 1), 1, size=1) == [7]
    fault = check("read_local", (1, 1), 3)
    assert (fault.kind, fault.details) == ("uninitialised", (1, 12))


def test_threads_must_wait_at_the_same_barrier(check):
    assert check("two_barriers", (1, 40), False, size=1) == [0]
    kind, parties, *_ = check("two_barriers", (1, 40), True)
    assert (kind, [(party.thread, party.line) for party in parties]) == ("barrier", [(0, 1), (7, 2)])


def test_a_mask_must_not_name_a_lane_that_stays_away(check):
    assert check("meet_in_warp", (1, 32), False)[:6] == [~(1 << 5)] * 5 + [0]
    kind, (_, absent), _, details = check("meet_in_warp", (1, 32), True)
    assert (kind, absent.thread, details) == ("absent", 5, (2**32 - 1, 1 << 5))


def test_an_access_must_be_aligned(check):
    assert check("read_at_byte", (1, 1), 4, size=2) == [0, 0]
    fault = check("read_at_byte", (1, 1), 6)
    assert (fault.kind, fault.offset, fault.details) == ("misaligned", 6, (4,))


def test_a_bad_index_is_reported_for_the_lowest_block(check):
    assert check("index_past_the_end", (50, 2), 1, size=2) == [1, 0]
    kind, (party,), _, details = check("index_past_the_end", (50, 2), 2, size=2)
    assert (kind, party.block, details) == ("index", 0, (11, 2, 2))


def test_a_flag_orders_only_what_a_fence_has_published(check):
    assert check("pass_behind_flag", (2, 1), False, size=3, serial=True) == [42, 1, 42]
    kind, parties, offset, _ = check("pass_behind_flag", (2, 1), True, serial=True)
    assert (kind, [party.block for party in parties], offset) == ("race", [0, 1], 0)
