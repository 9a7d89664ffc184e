"""The memory that holds the gradients of a kernel's arrays: where it is, and how it changes."""

from collections.abc import Hashable, Mapping

from cuda_codegen.analysis.accesses import DERIVED
from cuda_codegen.ir.module import Memory
from cuda_codegen.ir.ops import Access, Block, Op, Slot, callee_name
from cuda_codegen.ir.primitives import MEMORY_PREFIX
from cuda_codegen.ir.types import F32, I8, I16, I32, I64, PTR, Float, Int, Row, Type, aligned, size_of
from cuda_codegen.ir.values import FALSE, TRUE, Parameter, Value, integer, zero
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.transforms.gradient.derivatives import gradient_type
from cuda_codegen.transforms.gradient.reading.idioms import store
from cuda_codegen.transforms.gradient.reading.kernel import Kernel
from cuda_codegen.transforms.gradient.reading.memory import DYNAMIC, Area, is_address
from cuda_codegen.transforms.gradient.reading.threads import is_written_once
from cuda_codegen.transforms.gradient.tree import Carried, Final, Join, Tree
from cuda_codegen.transforms.gradient.writer import Writer
from cuda_codegen.variants.gradients import SHARED_ALIGNMENT, UNSEEN

SHADOW_MEMORY = f"{MEMORY_PREFIX}shadows"
_WIDTHS = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8}


def accessed(op: Op) -> tuple[Value, Type]:
    """The address and the type of a load, a store or an atomic addition."""
    if isinstance(op, Access):
        return op.address, op.operands[0].type if op.code == "store" else op.type
    return op.operands[0], op.type


class Addresses:
    """Gives each address into an active area a twin in the tree, which is the same address in the shadow.

    The shadows of shared arrays follow the launch's own dynamic shared memory, of `dynamic_bytes`.
    """

    def __init__(self, kernel: Kernel, arrays: Mapping[str, Parameter], dynamic_bytes: Value) -> None:
        self.twins: dict[Value, Value] = {}
        self.static_bytes, self.has_dynamic = 0, False
        self.memory: dict[str, Memory] = {}
        self._kernel, self._arrays, self._dynamic_bytes = kernel, arrays, dynamic_bytes
        self._offsets: dict[Hashable, int] = {}
        self.slots: list[Slot] = []
        roots = [root for area in kernel.active_areas for root in area.roots]
        self.has_dynamic = DYNAMIC in roots
        for name in (root for root in roots if isinstance(root, str) and root in kernel.memory):
            if kernel.memory[name]["space"] == "shared":
                self._offsets[name] = self.static_bytes
                self.static_bytes += aligned(kernel.memory[name]["bytes"], SHARED_ALIGNMENT)
        if self.has_dynamic or self.static_bytes:
            self.memory[SHADOW_MEMORY] = Memory(space="dynamic", bytes=0, alignment=SHARED_ALIGNMENT)
        self._add_twins(kernel.tree)
        kernel.tree = Tree(kernel.tree.root)

    def _padded(self, writer: Writer) -> Num:
        return (Num(writer, self._dynamic_bytes).to(I64) + (SHARED_ALIGNMENT - 1)) & -SHARED_ALIGNMENT

    def _shared(self, writer: Writer, offset: Num) -> Value:
        return writer.offset(writer.call(SHADOW_MEMORY, PTR, pure=True), (self._padded(writer) + offset).ir)

    def _ahead_of_static(self, writer: Writer) -> Num:
        return self._padded(writer) if self.has_dynamic else writer.word(0)

    def _twin_of_root(self, op: Op, block: Block) -> Value:
        if isinstance(op, Slot):
            twin = Slot(Row(I64, aligned(size_of(op.element), 8) // 8), max(op.alignment, 8))
            self.slots.append(twin)
            block.ops.append(twin)
            return twin
        name, writer = callee_name(op), Writer()
        if name not in self._kernel.memory or self._kernel.memory[name]["space"] == "constant":
            return op  # which gets no gradient
        offset = (
            self._ahead_of_static(writer) + self._offsets[name] if name in self._offsets else writer.word(0)
        )
        address = self._shared(writer, offset)
        block.ops += writer.block.ops
        return address

    def _add_twins(self, tree: Tree) -> None:
        kernel, twins = self._kernel, self.twins
        derived: list[Op] = []
        for block in (tree.root, *tree.holder):
            ops, block.ops = block.ops, []
            for op in ops:
                block.ops.append(op)
                if not is_address(op) or kernel.areas.of(op) not in kernel.active:
                    continue
                if op.code not in DERIVED:
                    twins[op] = self._twin_of_root(op, block)
                    continue
                twins[op] = twin = op.copy(op.operands)
                derived.append(twin)
                block.ops.append(twin)
        for twin in derived:
            twin.operands = [self.of(operand) for operand in twin.operands]
        for twin in derived:
            if isinstance(twin, Join):
                twin.branch.joins.append(twin)
            elif isinstance(twin, Carried):
                twin.loop.carried.append(twin)
                twin.final = Final(twin)
        for twin in derived:
            if isinstance(twin, Final) and isinstance(carried := twin.operands[0], Carried):
                twin.carried, carried.final = carried, twin

    def of(self, address: Value) -> Value:
        if isinstance(address, Parameter):
            return self._arrays.get(address.name, address)
        return self.twins.get(address, address)

    def clear(self, writer: Writer) -> None:
        """Sets the shadows of local and shared arrays to zero."""

        def clear_word(data: Value, word: Value) -> None:
            writer.append(store(integer(I64, 0), writer.offset(data, word, I64), 8))

        for slot in self.slots:
            words = writer.word(size_of(slot.element) // 8)
            writer.times(words, lambda word, slot=slot: clear_word(slot, word.ir))  # type: ignore[misc]
        if self.memory:
            thread, threads = writer.linear("tid", "ntid")
            data = self._shared(writer, writer.word(0))
            size = self._ahead_of_static(writer) + self.static_bytes
            writer.loop([thread.ir, (size >> 3).ir, threads.ir], lambda word: clear_word(data, word))
            writer.primitive("barrier")


class Shadows:
    """`op` is an access of the original code, and `address` is where its gradient lies."""

    def __init__(self, writer: Writer, kernel: Kernel, addresses: Addresses) -> None:
        self._writer, self._kernel, self._addresses = writer, kernel, addresses

    def _area(self, op: Op) -> Area:
        return self._kernel.areas.of(accessed(op)[0])

    def holds_gradient(self, op: Op) -> bool:
        """Whether the shadow has a float where this access lies. Refuses an access to parts of floats."""
        kernel, area, kind = self._kernel, self._area(op), accessed(op)[1]
        forms = {array.floats for array in area.arrays}
        is_number = isinstance(kind, Int | Float) and kind is not I8
        value = op.operands[0] if op.code == "store" else op
        is_record = any(array.is_record for array in area.arrays)
        if (is_record or not area.arrays) and isinstance(kind, Int) and value not in kernel.active:
            is_field = kind is not I16 or not forms & {"f16", "bf16", "mixed"}
            if kind is I8 or (is_record and is_field and not _is_copy_of_record(op)):
                return False
        if UNSEEN in area.spaces:
            what = "a gradient may flow through a raw pointer"
            kernel.refuse(op, what, "pass the memory as an array, or read it with cuda.stop_gradient()")
        elif is_record and _is_copy_of_record(op):
            kernel.refuse(
                op, "a gradient flows through a copy of a whole record", "copy its fields one by one"
            )
        elif not is_number or any(form != "mixed" and _WIDTHS.get(form) != size_of(kind) for form in forms):
            what = "a gradient flows through memory that is seen with another type than its array's"
            kernel.refuse(op, what, "keep floats in an array of their own type")
        elif any(array.is_misplaced for array in area.arrays) and not kernel.is_owned(area):
            what = "a gradient flows through floats that are not aligned"
            kernel.refuse(op, what, "use an aligned array; for records, np.dtype(..., align=True)")
        else:
            return True
        return False

    def _form(self, op: Op) -> str:
        size = size_of(accessed(op)[1])
        if size > 2:
            return f"f{8 * size}"
        forms = {array.floats for array in self._area(op).arrays} - {"mixed"}
        return min(forms, default=self._kernel.half_form)

    def _stored_type(self, op: Op) -> Type:
        size = size_of(accessed(op)[1])
        return I16 if size == 2 else Float(8 * size)

    def _widened(self, op: Op, stored: Value) -> Value:
        if stored.type is not I16:
            return stored
        return self._writer.primitive(f"half_widen_{self._form(op)}_f32", F32, stored)

    def _narrowed(self, op: Op, gradient: Value) -> Value:
        if self._stored_type(op) is not I16:
            return gradient
        return self._writer.primitive(f"half_round_{self._form(op)}_f32", I16, gradient)

    def _alignment(self, op: Op) -> int:
        return op.alignment if isinstance(op, Access) else size_of(op.type)

    def read(self, op: Op, address: Value) -> Value:
        return self._widened(op, self._writer.load(self._stored_type(op), address, self._alignment(op)))

    def _is_own(self, op: Op, address: Value) -> Value:
        """Whether no other thread touches the item. A GPU has no atomics for one in a local array."""
        writer, area = self._writer, self._area(op)
        if self._kernel.is_owned(area):
            return TRUE
        is_local = Num(writer, FALSE)
        for slot in (root for root in area.roots if isinstance(root, Slot)):
            is_local |= self._lies_in(address, self._addresses.of(slot), size_of(slot.element))
        return is_local.ir

    def _lies_in(self, address: Value, start: Value, size: int) -> Num:
        offset = Num(self._writer, self._writer.primitive("sharing_distance", I64, start, address))
        return (offset >= 0) & (offset < size)

    def _is_constant(self, op: Op, address: Value) -> Value:
        """Whether the item is one of a captured array, which has no shadow."""
        writer, memory, found = self._writer, self._kernel.memory, Num(self._writer, FALSE)
        for name in map(str, self._area(op).roots):
            if name in memory and memory[name]["space"] == "constant":
                found |= self._lies_in(address, writer.call(name, PTR, pure=True), memory[name]["bytes"])
        return found.ir

    def add(self, op: Op, address: Value, gradient: Value) -> None:
        writer = self._writer

        def plainly() -> None:
            total = writer.arithmetic("fadd", self.read(op, address), gradient)
            writer.append(store(self._narrowed(op, total), address, self._alignment(op)))

        def atomically() -> None:
            addend = self._narrowed(op, gradient)
            writer.primitive(f"atomic_add_{self._form(op)}", addend.type, address, addend)

        def in_either_way() -> None:
            writer.branch(self._is_own(op, address), plainly, atomically)

        writer.branch(self._is_constant(op, address), lambda: None, in_either_way)

    def take(self, op: Op, address: Value) -> Value:
        """Leaves zero, since what the store replaced has no effect.

        Threads may all store one value to one item. Exactly one of them then gets its gradient.
        """
        writer, taken = self._writer, ("taken", op)
        writer.branch(
            self._is_own(op, address),
            lambda: writer.write(taken, self._take_plainly(op, address)),
            lambda: writer.write(taken, self._take_atomically(op, address)),
        )
        gradient = writer.latest(taken, gradient_type(self._stored_type(op)))
        writer.forget(taken)
        return gradient

    def _take_plainly(self, op: Op, address: Value) -> Value:
        kernel, area, gradient = self._kernel, self._area(op), self.read(op, address)
        is_result = area.arrays and area.names.isdisjoint(kernel.request.varied)
        if not (is_result and is_written_once(kernel.tree, area)):
            self._writer.append(store(zero(self._stored_type(op)), address, self._alignment(op)))
        return gradient

    def _take_atomically(self, op: Op, address: Value) -> Value:
        writer, kind = self._writer, self._stored_type(op)
        if kind is I16:  # which no instruction exchanges
            odd = Num(writer, writer.cast("ptrtoint", address, I64)) & 2
            shift = odd.to(I32) * 8
            others = ~(shift.like(0xFFFF) << shift)
            before = writer.primitive("atomic_and_u32", I32, writer.offset(address, (-odd).ir), others.ir)
            return self._widened(op, (shift.like(before) >> shift).to(I16).ir)
        word = Int(8 * size_of(kind))
        return writer.cast(
            "bitcast", writer.primitive(f"atomic_xchg_u{word.bits}", word, address, zero(word)), kind
        )


def _is_copy_of_record(op: Op) -> bool:
    """Word by word, where `idioms.copy_records_as_floats` could not help."""
    address, kind = accessed(op)
    return (
        isinstance(kind, Int)
        and getattr(address, "element", None) is kind
        and isinstance(address, Op)
        and (isinstance(address.operands[1], Op))
    )
