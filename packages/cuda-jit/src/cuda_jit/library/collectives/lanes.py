"""Where a thread stands in its block, and the steps within a warp that every collective is made of.

Each step keeps the operands in the order of the lanes, and groups them alike on every run. The mask names all
32 lanes even in a block's last, short warp: a shuffle waits only for the lanes that exist.
"""

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import Array, Operator, T, has_redux, read_words, redux

WARP = 32
ALL_LANES = 0xFFFFFFFF
_DISTANCES = (1, 2, 4, 8, 16)


@kernel_language
def thread_rank() -> int:
    """The thread's number in its block, with x running fastest."""
    return (cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x


@kernel_language
def block_size() -> int:
    return cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z


@kernel_language
def warp_size() -> int:
    """32, but in the last warp of a block whose size is no multiple of that."""
    return min(WARP, block_size() - thread_rank() // WARP * WARP)


@kernel_language
def reduce_lanes(value: T, op: Operator[T], lanes: int) -> T:
    """Gives lane 0 the result over the first `lanes` lanes."""
    total = value
    for distance in _DISTANCES:
        following = cuda.shfl_down_sync(ALL_LANES, total, distance)
        if cuda.laneid + distance < lanes:
            total = op(total, following)
    return total


@kernel_language
def reduce_warp(value: T, op: Operator[T]) -> T:
    """Gives lane 0 the result over the warp, with one instruction where there is one."""
    if has_redux(value, op):
        return redux(value, op)
    return reduce_lanes(value, op, warp_size())


@kernel_language
def scan_lanes(value: T, op: Operator[T]) -> T:
    """Gives each lane the result over the lanes up to itself."""
    total = value
    for distance in _DISTANCES:
        earlier = cuda.shfl_up_sync(ALL_LANES, total, distance)
        if cuda.laneid >= distance:
            total = op(earlier, total)
    return total


@kernel_language
def fold_rows(rows: Array, count: int, op: Operator[T], like: T) -> T:
    """The result over the values in the first `count` rows of an array of words."""
    total = read_words(rows[0], like)
    for row in range(1, count):
        total = op(total, read_words(rows[row], like))
    return total
