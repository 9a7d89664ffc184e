"""Writes one function for the CPU device. Each takes the thread's words first.

A function that can suspend is an LLVM coroutine. The scheduler resumes the entry point, which resumes the
callee that it is in. Such a callee gets memory for its result and a flag for its end, and returns its frame.
"""

import sys
from collections.abc import Iterator

from cuda_codegen.backends.cpu.suspensions import Suspensions
from cuda_codegen.backends.llvm import Metadata, Writer
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Block, Call, Op, Slot, callee_name
from cuda_codegen.ir.primitives.host_abi import Wait, read, write
from cuda_codegen.ir.types import VOID, aligned, size_of

THREAD = "ptr %thread"
ENTRY = "body"  # the entry point's own name is the object's one symbol
# A function's local arrays go on the heap past this. A thread's stack has 8 MB on Linux, and 2 on Windows.
MOST_STACK_BYTES = 2**19 if sys.platform == "win32" else 2**20
_FRAME_ALIGNMENT = 64
_NEW_FRAME = f"""%id = call token @llvm.coro.id(i32 {_FRAME_ALIGNMENT}, ptr null, ptr null, ptr null)
    %frame.bytes = call i64 @llvm.coro.size.i64()"""
_BEGIN = "%frame = call ptr @llvm.coro.begin(token %id, ptr %frame.memory)"
_END = "suspended:\ncall void @llvm.coro.end(ptr %frame, i1 false, token none)"
_ENTRY_START = f"""{_NEW_FRAME}
    {read("allocate", "ptr")}%frame.memory = call ptr %allocate({THREAD}, i64 %frame.bytes)
    {_BEGIN}
    {write("frame", "%frame", "ptr")}"""
_ENTRY_END = f"exited:\n{write('wait', int(Wait.EXITED))}br label %suspended\n{_END}\nret void"
_CALLEE_START = f"""{_NEW_FRAME}
    %frame.padded = add i64 %frame.bytes, {_FRAME_ALIGNMENT - 1}
    %frame.rounded = and i64 %frame.padded, {-_FRAME_ALIGNMENT}
    %frame.memory = call ptr @aligned_alloc(i64 {_FRAME_ALIGNMENT}, i64 %frame.rounded)
    {_BEGIN}"""
_CALLEE_END = f"exited:\nstore i1 true, ptr %ended\nbr label %suspended\n{_END}\nret ptr %frame"
DECLARATIONS = {
    "llvm.coro.id": "declare token @llvm.coro.id(i32, ptr, ptr, ptr)",
    "llvm.coro.size.i64": "declare i64 @llvm.coro.size.i64()",
    "llvm.coro.begin": "declare ptr @llvm.coro.begin(token, ptr)",
    "llvm.coro.suspend": "declare i8 @llvm.coro.suspend(token, i1)",
    "llvm.coro.resume": "declare void @llvm.coro.resume(ptr)",
    "llvm.coro.end": "declare void @llvm.coro.end(ptr, i1, token)",
    "aligned_alloc": "declare ptr @aligned_alloc(i64, i64)",
    "free": "declare void @free(ptr)",
}


def _suspend(name: str, then: str) -> str:
    return f"""%{name}.state = call i8 @llvm.coro.suspend(token none, i1 false)
        switch i8 %{name}.state, label %suspended [i8 0, label %{then}]"""


def _kept_in_frame(slot: str) -> str:
    """A use ahead of every suspension.

    Without one, LLVM leaves a slot that a loop fills between waits on the stack, which all threads share.
    """
    return f'call void asm sideeffect "", "r"(ptr nocapture readnone {slot})'


class HostWriter(Writer):
    def __init__(
        self, module: Module, function: Function, metadata: Metadata, suspensions: Suspensions
    ) -> None:
        super().__init__(function, metadata)
        self._module, self._suspensions = module, suspensions
        self._is_entry = function is module.entry
        self._is_coroutine = function.name in suspensions.coroutines
        self._slots = [op for op in function.blocks[0].ops if isinstance(op, Slot) and not op.operands]
        self._on_heap = sum(size_of(slot.element) for slot in self._slots) > MOST_STACK_BYTES

    def _resumes(self, op: Op) -> bool:
        return callee_name(op) in self._suspensions.coroutines

    def _pauses(self, op: Op) -> bool:
        return op in self._suspensions.waits or op in self._suspensions.spins

    def end_of(self, block: Block) -> str:
        if not self._is_coroutine:
            return self.labels[block]
        for op in reversed(block.ops):
            if self._resumes(op):
                return f"{self.names[op][1:]}.returned"
            if self._pauses(op):
                return f"{self.names[op][1:]}.ready"
        return self.labels[block]

    def _arguments(self, op: Call, *leading: str) -> str:
        return ", ".join([THREAD, *leading, *map(self.typed, op.operands)])

    def call(self, op: Call) -> str:
        name = op.callee.name
        if name in self._module.functions or name.startswith("__"):
            return f'call {op.type} @"{name}"({self._arguments(op)})'
        return super().call(op)

    def lines(self, op: Op) -> Iterator[str]:
        slots_last = self._on_heap or self._is_coroutine
        if op in self._slots or (slots_last and callee_name(op).startswith("llvm.lifetime")):
            return
        if isinstance(op, Call) and self._pauses(op):
            yield self._pause(op)
        if isinstance(op, Call) and self._resumes(op):
            yield self._run_to_its_end(op)
        elif op.code == "return":
            yield from self._return(op)
        else:
            yield self.instruction(op)

    def _pause(self, op: Call) -> str:
        name = self.names[op][1:]
        if op in self._suspensions.waits:
            before = f'call void @"{op.callee.name}.arrive"({self._arguments(op)})'
        else:
            before = f"""%{name}.yields = call i1 @spin({THREAD})
                br i1 %{name}.yields, label %{name}.pause, label %{name}.ready
                {name}.pause:"""
        return f"{before}\n{_suspend(name, f'{name}.ready')}\n{name}.ready:"

    def _run_to_its_end(self, op: Call) -> str:
        name = self.names[op][1:]
        arguments = self._arguments(op, f"ptr %{name}.result", f"ptr %{name}.ended")
        result = "" if op.type is VOID else f"%{name} = load {op.type}, ptr %{name}.result"
        return f"""store i1 false, ptr %{name}.ended
            %{name}.frame = call ptr @"{op.callee.name}"({arguments})
            br label %{name}.check
            {name}.check:
            %{name}.done = load i1, ptr %{name}.ended
            br i1 %{name}.done, label %{name}.returned, label %{name}.waits
            {name}.waits:
            {_suspend(f"{name}.waits", f"{name}.resume")}
            {name}.resume:
            call void @llvm.coro.resume(ptr %{name}.frame)
            br label %{name}.check
            {name}.returned:
            call void @free(ptr %{name}.frame)
            {result}"""

    def _return(self, op: Op) -> Iterator[str]:
        if self._on_heap:
            for slot in self._slots:
                yield f"call void @free({self.typed(slot)})"
        if not self._is_coroutine:
            yield self.instruction(op)
            return
        for value in op.operands:
            yield f"store {self.typed(value)}, ptr %result"
        yield "br label %exited"

    def _prologue(self) -> Iterator[str]:
        """Only the first block's allocas go into a coroutine's frame."""
        yield "prologue:"
        if self._is_coroutine:
            yield _ENTRY_START if self._is_entry else _CALLEE_START
        for slot in self._slots:
            size = f"i64 {slot.alignment}, i64 {aligned(size_of(slot.element), slot.alignment)}"
            if self._on_heap:
                yield f"{self.name(slot)} = call ptr @aligned_alloc({size})"
                continue
            yield self.instruction(slot)
            if self._is_coroutine:
                yield _kept_in_frame(self.name(slot))
        for call in filter(self._resumes, self.function.ops() if self._is_coroutine else ()):
            yield f"{self.name(call)}.result = alloca {'i8' if call.type is VOID else call.type}"
            yield f"{self.name(call)}.ended = alloca i1"
        yield f"br label %{self.labels[self.function.blocks[0]]}"

    def definition(self) -> Iterator[str]:
        function, leading = self.function, [THREAD]
        name, result = function.name, function.result.text
        attribute = "noinline" if function.never_inlined else ""
        if self._is_entry:
            name, attribute = ENTRY, "alwaysinline"
        elif self._is_coroutine:
            result, leading = "ptr", [THREAD, "ptr %result", "ptr %ended"]
        if self._is_coroutine:
            attribute = "presplitcoroutine"
        parameters = ", ".join([*leading, *map(self.parameter, function.parameters)])
        yield f'define internal {result} @"{name}"({parameters}) nounwind {attribute} {{'
        yield from self._prologue()
        yield from self.body()
        if self._is_coroutine:
            yield _ENTRY_END if self._is_entry else _CALLEE_END
        yield "}"
