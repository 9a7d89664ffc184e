"""Loads and stores for a gang: one access where the lanes' items are neighbours, and else one for each."""

from cuda_codegen.backends.cpu.simd.spreads import UNIFORM
from cuda_codegen.backends.cpu.simd.storage import Storage
from cuda_codegen.backends.cpu.simd.vectors import Vectors
from cuda_codegen.ir.ops import Access, Op
from cuda_codegen.ir.types import I32, PTR, VOID, Type, size_of
from cuda_codegen.ir.values import Value, integer, zero


def is_plain_access(op: Op) -> bool:
    return isinstance(op, Access) and op.code in ("load", "store") and not (op.volatile or op.ordering)


def item_type(op: Access) -> Type:
    return op.type if op.code == "load" else op.operands[0].type


class GangAccess:
    """`masks_are_free` says that the machine is no slower at an access that leaves some lanes out."""

    def __init__(self, code: Vectors, storage: Storage, op: Access, masks_are_free: bool) -> None:
        self._code, self._storage, self._op, self._masks_are_free = code, storage, op, masks_are_free
        self._mask, self._size = storage.mask, size_of(item_type(op))
        self._stored = [storage.vector(value) for value in op.operands[:-1]]

    def write(self) -> Value:
        code, storage, address = self._code, self._storage, self._op.address
        spread = storage.spread(address)
        if spread == UNIFORM:
            return self._store_of_last_lane(storage.held(address))
        if spread.step == self._size and spread.is_certain:
            return self._of_neighbours(storage.base(address))
        addresses = storage.vector(address)
        if spread.step != self._size:
            return self._masked(addresses, "gather", "scatter")
        first = code.op("freeze", PTR, code.op("extractelement", PTR, addresses, integer(I32, 0)))
        strays = code.among(self._mask, code.test("ne", addresses, code.ramp(first, self._size, PTR)))
        return code.either(
            code.all(code.without(code.everyone, strays)),
            lambda: self._of_neighbours(first),
            lambda: self._masked(addresses, "gather", "scatter"),
        )

    def _store_of_last_lane(self, address: Value) -> Value:
        code = self._code
        lane = code.combine(
            "sub", integer(I32, code.width - 1), code.count_bits("ctlz", code.bits(self._mask))
        )
        value = code.op("extractelement", item_type(self._op), self._stored[0], lane)
        return code.append(self._op.copy([value, address]))

    def _of_neighbours(self, first: Value) -> Value:
        code = self._code
        if self._mask is code.everyone:
            return self._whole(first)
        if self._masks_are_free:
            return self._masked(first, "load", "store")
        return code.either(
            code.all(self._mask), lambda: self._whole(first), lambda: self._masked(first, "load", "store")
        )

    def _whole(self, first: Value) -> Value:
        whole = self._code.append(self._op.copy([*self._stored, first]))
        whole.alignment = min(whole.alignment, self._size)
        if whole.code == "load":
            whole.type = self._code.lanes_of(whole.type)
        return whole

    def _masked(self, where: Value, load: str, store: str) -> Value:
        code = self._code
        kind = code.lanes_of(item_type(self._op))
        arguments = [where, integer(I32, min(self._op.alignment, self._size)), self._mask]
        if self._stored:
            return code.intrinsic(f"masked.{store}", VOID, [kind, where.type], *self._stored, *arguments)
        return code.intrinsic(f"masked.{load}", kind, [kind, where.type], *arguments, zero(kind))
