"""Shuffles, votes and matches among the lanes of a warp."""

from cuda_codegen.ir.types import I32, VOID
from cuda_codegen.ir.values import TRUE, Value, integer
from cuda_codegen.language import warp
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, KindError, Tuple, convert
from cuda_codegen.semantics.device.barriers import truth_of
from cuda_codegen.semantics.device.threads import read_register
from cuda_codegen.semantics.device.words import from_words, to_word, to_words
from cuda_codegen.semantics.narrow_floats.halves import Half
from cuda_codegen.semantics.numbers import INT32, UINT32, Num, number, where
from cuda_codegen.semantics.registry import builtin

_SHUFFLES = {
    warp.shfl_sync: "idx",
    warp.shfl_up_sync: "up",
    warp.shfl_down_sync: "down",
    warp.shfl_xor_sync: "xor",
}


def _int32(code: Code, datum: Datum) -> Value:
    return convert(code, datum, INT32).parts()[0]


def _offered(code: Code, value: Datum) -> Num:
    """Its bits, in 32 or 64."""
    if not isinstance(value, Num | Half):
        raise KindError(f"lanes can compare a real number or a boolean, not {value.kind}")
    return to_word(code, value, least_bits=32)


@builtin(warp.syncwarp)
def _syncwarp(code: Code, mask: Datum) -> Datum:
    code.primitive("warp_sync", VOID, _int32(code, mask))
    return NONE


@builtin(warp.activemask)
def _activemask(code: Code) -> Num:
    place = integer(I32, 0)  # backends/cpu/lockstep.py numbers the calls once they are inlined
    return Num(code, code.primitive("warp_active", I32, place), signed=False)


@builtin(warp.lanemask_lt)
def _lanemask_lt(code: Code) -> Num:
    return (number(code, UINT32, 1) << read_register(code, "laneid")) - 1


def _define_shuffle(stub: object, mode: str) -> None:
    @builtin(stub)
    def shuffle(code: Code, mask: Datum, value: Datum, lane: Datum) -> Datum:
        lanes, source = _int32(code, mask), _int32(code, lane)
        words = [
            code.primitive(f"warp_shuffle_{mode}", I32, lanes, word, source) for word in to_words(code, value)
        ]
        return from_words(code, iter(words), value)


for _stub, _mode in _SHUFFLES.items():
    _define_shuffle(_stub, _mode)


def _ballot(code: Code, mask: Datum, holds: Num) -> Num:
    """Lanes that have exited are in no ballot, so `all` asks for those that say no."""
    return Num(code, code.primitive("warp_ballot", I32, _int32(code, mask), holds.ir))


@builtin(warp.ballot_sync)
def _ballot_sync(code: Code, mask: Datum, predicate: Datum) -> Num:
    return _ballot(code, mask, truth_of(code, predicate))


@builtin(warp.any_sync)
def _any_sync(code: Code, mask: Datum, predicate: Datum) -> Num:
    return _ballot_sync(code, mask, predicate) != 0


@builtin(warp.all_sync)
def _all_sync(code: Code, mask: Datum, predicate: Datum) -> Num:
    return _ballot(code, mask, ~truth_of(code, predicate)) == 0


@builtin(warp.eq_sync)
def _eq_sync(code: Code, mask: Datum, predicate: Datum) -> Num:
    return _all_sync(code, mask, predicate) | (_ballot_sync(code, mask, predicate) == 0)


@builtin(warp.match_any_sync)
def _match_any_sync(code: Code, mask: Datum, value: Datum) -> Num:
    word = _offered(code, value)
    return Num(code, code.primitive(f"warp_match_i{word.bits}", I32, _int32(code, mask), word.ir))


@builtin(warp.match_all_sync)
def _match_all_sync(code: Code, mask: Datum, value: Datum) -> Tuple:
    present = _ballot(code, mask, Num(code, TRUE))
    same = _match_any_sync(code, mask, value) == present
    return Tuple([where(same, present, 0), same])
