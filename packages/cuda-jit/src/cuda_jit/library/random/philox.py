"""Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011): random numbers that need no state.

Every step names its type, so Python on the host computes the same bits as a kernel.
"""

import math
from typing import SupportsInt

from numpy import float32, float64, int64, uint32, uint64

from cuda_codegen.embedding import kernel_language
from cuda_codegen.language import libdevice
from cuda_jit.kernel import CUDADispatcher

_ROUNDS = 10
_MULTIPLIERS = uint32(0xD2511F53), uint32(0xCD9E8D57)
_KEY_STEPS = uint64(0x9E3779B9), uint64(0xBB67AE85)
_WORD, _WORD_BITS = uint64(0xFFFFFFFF), uint64(32)

Words = tuple[uint32, uint32, uint32, uint32]


@kernel_language
def _low(wide: uint64) -> uint32:
    return uint32(wide & _WORD)


@kernel_language
def _high(wide: uint64) -> uint32:
    return uint32(wide >> _WORD_BITS)


class _HighWord(CUDADispatcher):
    """The upper half of a product. From plain arithmetic, libNVVM makes three instructions of it."""

    def __call__(self, /, *factors: uint32) -> uint32:
        return _high(uint64(factors[0]) * uint64(factors[1]))


def _high_word_on_device(a: uint32, b: uint32) -> uint32:
    return uint32(libdevice.umulhi(a, b))


_high_word = _HighWord(_high_word_on_device, device=True)


@kernel_language
def _halves(number: SupportsInt) -> tuple[uint32, uint32]:
    return uint32(int(number) & 0xFFFFFFFF), uint32(int(number) >> 32 & 0xFFFFFFFF)


@kernel_language
def philox4x32(
    counter: tuple[SupportsInt, SupportsInt, SupportsInt, SupportsInt], key: tuple[SupportsInt, SupportsInt]
) -> Words:
    """Four random uint32, for a counter of four words of 32 bits and a key of two."""
    a, b, c, d = (
        _halves(counter[0])[0],
        _halves(counter[1])[0],
        _halves(counter[2])[0],
        _halves(counter[3])[0],
    )
    first, second = _halves(key[0])[0], _halves(key[1])[0]
    for _ in range(_ROUNDS):
        a, b, c, d = (
            uint32(_high_word(c, _MULTIPLIERS[1]) ^ b ^ first),
            _low(uint64(c) * uint64(_MULTIPLIERS[1])),
            uint32(_high_word(a, _MULTIPLIERS[0]) ^ d ^ second),
            _low(uint64(a) * uint64(_MULTIPLIERS[0])),
        )
        first, second = _low(uint64(first) + _KEY_STEPS[0]), _low(uint64(second) + _KEY_STEPS[1])
    return a, b, c, d


@kernel_language
def philox_words(seed: SupportsInt, stream: SupportsInt, draw: SupportsInt = 0) -> Words:
    """Four random uint32. The three numbers have 64 bits each, and the same ones give the same words."""
    (a, b), (c, d) = _halves(draw), _halves(stream)
    return philox4x32((a, b, c, d), _halves(seed))


@kernel_language
def _unit_float64(high: uint32, low: uint32) -> float64:
    return float64(uint64(high) << uint64(21) | uint64(low) >> uint64(11)) * 2.0**-53


@kernel_language
def philox_uniform_float32(seed: SupportsInt, stream: SupportsInt, draw: SupportsInt = 0) -> float32:
    """A float32 in [0, 1)."""
    return float32(uint32(philox_words(seed, stream, draw)[0] >> uint32(8))) * float32(2.0**-24)


@kernel_language
def philox_uniform_float64(seed: SupportsInt, stream: SupportsInt, draw: SupportsInt = 0) -> float64:
    """A float64 in [0, 1)."""
    words = philox_words(seed, stream, draw)
    return _unit_float64(words[0], words[1])


@kernel_language
def philox_normal_float32(seed: SupportsInt, stream: SupportsInt, draw: SupportsInt = 0) -> float32:
    """A standard normal float32, by Box-Muller."""
    words = philox_words(seed, stream, draw)
    positive = (float32(words[0]) + float32(0.5)) * float32(2.0**-32)
    angle = float32(words[1]) * float32(math.tau * 2.0**-32)
    return float32(math.sqrt(float32(-2) * float32(math.log(positive))) * math.cos(angle))


@kernel_language
def philox_normal_float64(seed: SupportsInt, stream: SupportsInt, draw: SupportsInt = 0) -> float64:
    """A standard normal float64, by Box-Muller."""
    words = philox_words(seed, stream, draw)
    radius = math.sqrt(-2.0 * math.log(1.0 - _unit_float64(words[0], words[1])))
    return float64(radius * math.cos(math.tau * _unit_float64(words[2], words[3])))


@kernel_language
def _high_product(a: uint32, b: uint32, count: SupportsInt) -> uint64:
    """The upper 64 bits of `(a << 32 | b) * count`."""
    low, high = _halves(count)
    middle = uint64(a) * uint64(low) + uint64(_high(uint64(b) * uint64(low)))
    other = uint64(b) * uint64(high) + uint64(_low(middle))
    return uint64(uint64(a) * uint64(high) + uint64(_high(middle)) + uint64(_high(other)))


@kernel_language
def philox_integer(seed: SupportsInt, stream: SupportsInt, draw: SupportsInt, count: SupportsInt) -> int64:
    """An int64 in [0, count), for a positive count. No value's chance is off by more than 2**-64."""
    words = philox_words(seed, stream, draw)
    return int64(_high_product(words[0], words[1], count))
