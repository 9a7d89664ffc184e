"""What a run on the CPU device cannot show: that fragments are the hardware's, and no banks conflict."""

import itertools

import pytest

from cuda_codegen.ir.ops import Offset
from cuda_codegen.ir.types import PTR, Int
from cuda_codegen.ir.values import Parameter
from cuda_codegen.transforms.tiles import layouts
from cuda_codegen.transforms.tiles.buffers import Buffer
from cuda_codegen.transforms.tiles.pool import Pool
from cuda_codegen.transforms.tiles.writer import Writer

# From CUTLASS's MMA_Traits for sm_80, by the bytes of an item: the strides of lane % 4 and of lane // 4, and
# then the count and the stride of each digit of a lane's items. A's index is m + 16 * k, and B's n + 8 * k.
FIRST = {
    1: (64, 1, [(4, 16), (2, 8), (2, 256)]),
    2: (32, 1, [(2, 16), (2, 8), (2, 128)]),
    4: (16, 1, [(2, 8), (2, 64)]),
}
SECOND = {1: (32, 1, [(4, 8), (2, 128)]), 2: (16, 1, [(2, 8), (2, 64)]), 4: (8, 1, [(2, 32)])}
SUMS = 32, 1, [(2, 16), (2, 8)]


def writer_of(thread, threads=32):
    """With a constant for the thread, every index folds to a number."""
    writer = Writer((threads, 1, 1), is_checked=False)
    writer.once("thread", lambda: writer.number(thread))
    return writer


def ours(lane, layout, shape, weights):
    indices = (writer_of(lane).indices(layout, place) for place in layouts.places(layout, shape))
    return {sum(index.whole.ir.value * n for index, n in zip(at, weights, strict=True)) for at in indices}


def theirs(lane, member, group, digits):
    steps = itertools.product(*(range(0, count * stride, stride) for count, stride in digits))
    return {lane % 4 * member + lane // 4 * group + sum(each) for each in steps}


@pytest.mark.parametrize("size", [1, 2, 4])
def test_each_lane_holds_the_items_that_cutlass_gives_it(size):
    sums, depth = layouts.of_sums((16, 8), 32, whole_rows=False), 32 // size
    first, second = layouts.of_factors(sums, size)
    for lane in range(32):
        assert ours(lane, sums, (16, 8), (1, 16)) == theirs(lane, *SUMS)
        assert ours(lane, first, (16, depth), (1, 16)) == theirs(lane, *FIRST[size])
        assert ours(lane, second, (depth, 8), (8, 1)) == theirs(lane, *SECOND[size])


def offset_of(pointer):
    return pointer.operands[1].value + offset_of(pointer.operands[0]) if isinstance(pointer, Offset) else 0


def rows_given_to_ldmatrix(thread, element, shape, layout):
    writer = writer_of(thread, 128)
    items = Buffer(writer, Pool(writer, 0), Parameter(PTR, "pool"), element, shape, minor=1).reader(layout)
    for place in layouts.places(layout, shape):
        items(place)
    return [offset_of(op.operands[0]) for op in writer.block.ops if op.primitive[:1] == ("ldmatrix",)]


@pytest.mark.parametrize("width", [32, 64, 96, 128])
@pytest.mark.parametrize(("operand", "size", "interleaved"), [(0, 2, 1), (1, 2, 1), (0, 1, 1), (1, 1, 2)])
def test_the_eight_rows_of_a_matrix_lie_in_all_the_banks(operand, size, interleaved, width):
    layout = layouts.of_factors(layouts.of_sums((64, 64), 128, False, interleaved), size)[operand]
    for first in (0, 24, 104):
        lanes = [
            rows_given_to_ldmatrix(first + lane, Int(8 * size), (32, width), layout) for lane in range(8)
        ]
        assert lanes[0]
        for rows in zip(*lanes, strict=True):
            assert sorted(row % 128 for row in rows) == list(range(0, 128, 16))
