"""Copies between strided layouts on a GPU.

The driver's 2-D and 3-D copies take no negative, zero or permuted strides, so this is a kernel.
"""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Sequence

from cuda_driver.context import Context
from cuda_driver.device import Axis
from cuda_driver.module import Function

_MAX_AXES = 64  # with no extent of 1, more would overflow the element count
_THREADS = 256
_MAX_BLOCKS = 65536

# Each thread turns its index into one coordinate per axis, fastest first, and moves one word.
_PTX = """
.version 6.0
.target sm_50
.address_size 64

.visible .entry copy_strided(
    .param .u64 p_target, .param .u64 p_source, .param .u64 p_count, .param .u32 p_rank,
    .param .align 8 .b8 p_axes[AXES_BYTES])
{
    .reg .pred %stop;
    .reg .u32 %block, %threads, %thread, %blocks, %left;
    .reg .u64 %index, %step, %count, %rest, %next, %coordinate, %axis, %extent, %stride, %to, %from;
    .reg .b64 %word;

    mov.u32 %block, %ctaid.x;
    mov.u32 %threads, %ntid.x;
    mov.u32 %thread, %tid.x;
    mov.u32 %blocks, %nctaid.x;
    cvt.u64.u32 %index, %thread;
    mad.wide.u32 %index, %block, %threads, %index;
    mul.wide.u32 %step, %blocks, %threads;
    ld.param.u64 %count, [p_count];
NEXT_WORD:
    setp.ge.u64 %stop, %index, %count;
    @%stop ret;
    ld.param.u64 %to, [p_target];
    ld.param.u64 %from, [p_source];
    ld.param.u32 %left, [p_rank];
    mov.u64 %axis, p_axes;
    mov.u64 %rest, %index;
NEXT_AXIS:
    ld.param.u64 %extent, [%axis];
    div.u64 %next, %rest, %extent;
    mul.lo.u64 %coordinate, %next, %extent;
    sub.u64 %coordinate, %rest, %coordinate;
    mov.u64 %rest, %next;
    ld.param.u64 %stride, [%axis+8];
    mad.lo.u64 %to, %coordinate, %stride, %to;
    ld.param.u64 %stride, [%axis+16];
    mad.lo.u64 %from, %coordinate, %stride, %from;
    add.u64 %axis, %axis, 24;
    sub.u32 %left, %left, 1;
    setp.eq.u32 %stop, %left, 0;
    @!%stop bra NEXT_AXIS;
    ld.WORD %word, [%from];
    st.WORD [%to], %word;
    add.u64 %index, %index, %step;
    bra NEXT_WORD;
}
"""

_Axes = ctypes.c_int64 * (3 * _MAX_AXES)


def ptx(word: int) -> bytes:
    """The kernel that moves `word` bytes at a time."""
    return _PTX.replace("AXES_BYTES", str(ctypes.sizeof(_Axes))).replace(".WORD", f".u{8 * word}").encode()


@functools.cache
def _kernel(context: Context, word: int) -> Function:
    return context.load_module(ptx(word)).get_function("copy_strided")


def copy(
    context: Context, target: int, source: int, axes: Sequence[Axis], itemsize: int, stream: int
) -> None:
    axes = [axis for axis in axes if axis.extent > 1]
    word = math.gcd(8, target, source, itemsize, *(stride for axis in axes for stride in axis[1:]))
    if itemsize > word or not axes:
        axes.append(Axis(itemsize // word, word, word))
    axes.sort(key=lambda axis: abs(axis.target_stride))  # neighbouring threads write neighbouring words
    count = math.prod(axis.extent for axis in axes)
    _kernel(context, word).launch(
        min(-(-count // _THREADS), _MAX_BLOCKS),
        _THREADS,
        *map(ctypes.c_uint64, (target, source, count)),
        ctypes.c_uint32(len(axes)),
        _Axes(*(number for axis in axes for number in axis)),
        stream=context.external_stream(stream),
    )
