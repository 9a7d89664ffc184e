"""Warp operations, for a gang that is a warp. Its lanes are in step already."""

from cuda_codegen.backends.cpu.simd.spreads import UNIFORM
from cuda_codegen.backends.cpu.simd.storage import Storage
from cuda_codegen.backends.cpu.simd.vectors import Vectors
from cuda_codegen.errors import ScheduleError
from cuda_codegen.ir.ops import Code, Op
from cuda_codegen.ir.primitives.threads import WARP_REDUCTIONS
from cuda_codegen.ir.types import I32, VOID
from cuda_codegen.ir.values import WARP, Value, integer, undefined, zero

_FROM_OWN_LANE: dict[str, Code] = {"up": "sub", "down": "add", "xor": "xor"}


def _shuffle(code: Vectors, mode: str, offers: Value, operands: Value) -> Value:
    own, last = code.multiples(I32, 1), code.splat(integer(I32, WARP - 1))
    wanted = code.combine("and", code.op("freeze", operands.type, operands), last)
    if mode in _FROM_OWN_LANE:
        wanted = code.combine(_FROM_OWN_LANE[mode], own, wanted)
        wanted = code.blend(code.test("ule", wanted, last), wanted, own)
    code.set(table := code.variable(offers.type), code.op("freeze", offers.type, offers))
    places = code.moved(table.address, [wanted], I32)
    arguments = places, integer(I32, 4), code.everyone, zero(offers.type)
    return code.intrinsic("masked.gather", offers.type, [offers.type, places.type], *arguments)


def warp_operation(code: Vectors, storage: Storage, op: Op) -> Value:
    match op.primitive[1:], op.operands:
        case ["shuffle", mode], [_, offer, operand]:
            return _shuffle(code, mode, storage.vector(offer), storage.vector(operand))
        case ["ballot"], [named, vote]:
            votes = code.bits(code.among(storage.mask, storage.vector(vote)))
            if storage.spread(named) == UNIFORM:
                return code.combine("and", votes, storage.held(named))
            return code.combine("and", code.splat(votes), storage.vector(named))
        case ["reduce", how], [named, offer]:
            if storage.spread(named) != UNIFORM:
                raise ScheduleError("the kernel cannot run in SIMD lanes, because parts of a warp reduce")
            name, neutral = WARP_REDUCTIONS[how]
            present = code.among(storage.mask, code.op("bitcast", code.mask_type, storage.held(named)))
            counted = code.blend(present, storage.vector(offer), code.splat(integer(I32, neutral)))
            return code.intrinsic(f"vector.reduce.{name}", I32, [counted.type], counted)
    return undefined(VOID)
