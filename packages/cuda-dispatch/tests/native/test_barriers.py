"""How the CPU device schedules the threads of a block, and the blocks of a grid."""

import numpy as np
import pytest


def zeros(*shape):
    return np.zeros(np.prod(shape), np.int32)


def test_each_block_runs_once(launch):
    assert (launch("count_blocks", ((37, 5, 3), 1), zeros(37, 5, 3)) == 1).all()


@pytest.mark.parametrize("block", [1, 33, (5, 4, 3), 1024])
def test_a_barrier_waits_for_the_whole_block(launch, block):
    values = np.arange(9 * np.prod(block), dtype=np.int32).reshape(9, -1)
    assert (launch("reverse", (9, block), values.flatten()) == values[:, ::-1].ravel()).all()


@pytest.mark.parametrize("staying", [1, 40, 70])
def test_a_barrier_adds_up_the_threads_that_have_not_left(launch, staying):
    out = launch("sum_at_barrier", (1, 70), zeros(70, 2), staying).reshape(70, 2)
    assert out.tolist() == [[sum(range(staying)), staying]] * staying + [[0, 0]] * (70 - staying)


@pytest.mark.parametrize("dynamic", [0, 64, 999])
def test_frames_and_shared_memory_are_apart_and_large_enough(launch, dynamic):
    out = launch("fill_all_memory", (1, 35, 0, dynamic), zeros(35, 3), dynamic).reshape(35, 3)
    assert out.tolist() == [[101 * thread, 4096, 2 * dynamic] for thread in range(35)]


def test_lanes_wait_for_those_in_their_mask(launch):
    out = launch("swap_in_groups", (1, 40), zeros(40, 2)).view(np.uint32).reshape(40, 2)
    assert out[:, 0].tolist() == [100 + (thread ^ 2) for thread in range(40)]
    assert out[:, 1].tolist() == [0x55555555, 0xAAAAAAAA] * 16 + [0x55, 0xAA] * 4


def test_the_lanes_that_are_furthest_behind_go_first(launch):
    assert launch("pass_on_in_step", (1, 32), zeros(32)).tolist() == [*range(101, 132), 100]


def test_a_lane_that_never_comes_does_not_hang_the_others(launch):
    assert set(np.delete(launch("meet_in_warp", (1, 32), zeros(32), True), 5)) == {~(1 << 5)}


def test_blocks_can_wait_for_later_ones(launch):
    assert launch("count_down", (200, 1), zeros(200)).tolist() == list(range(200, 0, -1))
