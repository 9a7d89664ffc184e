"""Atomic updates: `atomic_<operation>_<type>`, where a type is s32, u64, f32 and so on."""

import re

from cuda_codegen.ir.primitives.half import into_bits, narrow, widen
from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family, since

_INTEGER = {"add", "sub", "and", "or", "xor", "xchg", "max", "min"}

# The value `%new` that replaces `%old`, for the operations that need a compare-and-swap loop.
_REPLACE = "%replace = fcmp {} {{t}} %old, %b\n%new = select i1 %replace, {{t}} %b, {{t}} %old"
_REPLACE_NAN = """%better = fcmp {} {{t}} %old, %b
    %number = fcmp ord {{t}} %b, %b
    %replace = and i1 %better, %number
    %new = select i1 %replace, {{t}} %b, {{t}} %old"""
_LOOPED = {
    "max": _REPLACE.format("olt"),
    "min": _REPLACE.format("ogt"),
    "nanmax": _REPLACE_NAN.format("ult"),
    "nanmin": _REPLACE_NAN.format("ugt"),
    **{name: f"%new = {name} {{t}} %old, %b" for name in ("add", "sub", "and", "or", "xor")},
    "xchg": "%new = bitcast {t} %b to {t}",
    "cas": "%replace = icmp eq {t} %old, %b\n%new = select i1 %replace, {t} %c, {t} %old",
    "inc": """%wrap = icmp uge {t} %old, %b
        %next = add {t} %old, 1
        %new = select i1 %wrap, {t} 0, {t} %next""",
    "dec": """%next = sub {t} %old, 1
        %wrap = icmp uge {t} %next, %b
        %new = select i1 %wrap, {t} %b, {t} %next""",
}


def _new_value(operation: str, kind: str, t: str) -> str:
    """The instructions that give `%new` from `%old`."""
    if kind.endswith("f16"):  # compared as floats, and chosen as bits
        *tests, _ = _LOOPED[operation].format(t="float").splitlines()
        tests = [re.sub(r"%b\b", "%y", test.replace("%old", "%x")) for test in tests]
        widened = f"{widen(kind, '%old', '%x')}{widen(kind, '%b', '%y')}"
        return widened + "\n".join([*tests, "%new = select i1 %replace, i16 %b, i16 %old"])
    if kind[0] != "f" and operation in ("max", "min"):
        relation = kind[0] + ("lt" if operation == "max" else "gt")
        return f"%replace = icmp {relation} {t} %old, %b\n%new = select i1 %replace, {t} %b, {t} %old"
    return _LOOPED[operation].format(t=t)


def _within_word(operation: str, kind: str, t: str) -> str:
    """A GPU has atomics only for 32 and 64 bits. This swaps the word around the item, and keeps its rest.

    The word may be larger than its array, and LLVM takes such an access for another array's. So empty
    assembly keeps the accesses of the item itself from moving across.
    """
    barrier = 'call void asm sideeffect "", "~{memory}"()'
    return f"""{barrier}
        %address = ptrtoint i8* %a to i64
        %bytes = and i64 %address, 3
        %back = sub i64 0, %bytes
        %start = getelementptr i8, i8* %a, i64 %back
        %p = bitcast i8* %start to i32*
        %offset = trunc i64 %bytes to i32
        %shift = shl i32 %offset, 3
        %first = load volatile i32, i32* %p
        br label %try
        try:
        %expected = phi i32 [%first, %entry], [%found, %swap]
        %moved = lshr i32 %expected, %shift
        %old = trunc i32 %moved to {t}
        {_new_value(operation, kind, t)}
        %changed = xor {t} %old, %new
        %same = icmp eq {t} %changed, 0
        br i1 %same, label %done, label %swap
        swap:
        %wide = zext {t} %changed to i32
        %flips = shl i32 %wide, %shift
        %wanted = xor i32 %expected, %flips
        %pair = cmpxchg i32* %p, i32 %expected, i32 %wanted monotonic monotonic
        %found = extractvalue {{i32, i1}} %pair, 0
        %swapped = icmp eq i32 %found, %expected
        br i1 %swapped, label %done, label %try
        done:
        {barrier}
        ret {t} %old"""


def _portable(declaration: Declaration, operation: str, kind: str, order: str = "monotonic") -> str:
    t, bits = declaration.result, f"i{kind.lstrip('subf')}"
    address = f"%p = bitcast i8* %a to {bits}*\n"
    if operation == "load":
        return f"{address}%r = load volatile {t}, {t}* %p\nret {t} %r"
    if operation == "store":
        return f"{address}store volatile {bits} %b, {bits}* %p\nret void"
    if operation == "cas":
        return f"""{address}%pair = cmpxchg {t}* %p, {t} %b, {t} %c {order} {order}
            %r = extractvalue {{{t}, i1}} %pair, 0
            ret {t} %r"""
    if kind[0] in "su" and operation in _INTEGER:
        unsigned = "u" if kind[0] == "u" and operation in ("max", "min") else ""
        return f"{address}%r = atomicrmw {unsigned}{operation} {t}* %p, {t} %b {order}\nret {t} %r"
    return f"""{address}%first = load volatile {bits}, {bits}* %p
        br label %try
        try:
        %expected = phi {bits} [%first, %entry], [%found, %swap]
        %old = bitcast {bits} %expected to {t}
        {_new_value(operation, kind, t)}
        %wanted = bitcast {t} %new to {bits}
        %same = icmp eq {bits} %wanted, %expected
        br i1 %same, label %done, label %swap
        swap:
        %pair = cmpxchg {bits}* %p, {bits} %expected, {bits} %wanted {order} {order}
        %found = extractvalue {{{bits}, i1}} %pair, 0
        %swapped = icmp eq {bits} %found, %expected
        br i1 %swapped, label %done, label %try
        done:
        ret {t} %old"""


def _add_halves(form: str, entry: str, swap: str) -> str:
    """`swap` tries to store `%new` in place of `%old`, and gives `%found`."""
    return f"""%p = bitcast i8* %a to i16*
        %first = load volatile i16, i16* %p
        br label %try
        try:
        %old = phi i16 [%first, %{entry}], [%found, %try]
        {widen(form, "%old", "%x")}{widen(form, "%b", "%y")}%sum = fadd float %x, %y
        {narrow(form, "%sum", "%new")}{swap}
        %swapped = icmp eq i16 %found, %old
        br i1 %swapped, label %done, label %try
        done:
        ret i16 %old"""


def _add_halves_on_gpu(form: str) -> str:
    call, operands = "call i16 asm sideeffect", '"=h,l,h,~{memory}"(i8* %a, i16 %b)'
    addition = into_bits(f"atom.add.noftz.{form} result, [$1], $2")
    native = f'%r = {call} "{addition}", {operands}\nret i16 %r'
    three = '"=h,l,h,h,~{memory}"(i8* %a, i16 %old, i16 %new)'
    swap = f'%found = {call} "atom.cas.b16 $0, [$1], $2, $3;", {three}'
    return native if form == "f16" else since(90, native, _add_halves(form, "portable", swap))


def _on_gpu(declaration: Declaration, operation: str, kind: str) -> str:
    t = declaration.result
    if kind.endswith("f16") and operation == "add":
        return _add_halves_on_gpu(kind)
    if t in ("i8", "i16"):
        return _within_word(operation, kind, t)
    if operation == "add" and kind[0] == "f":
        intrinsic = f"add.{kind}.p0{kind}"
    elif operation in ("inc", "dec") and kind == "u32":
        intrinsic = f"{operation}.32.p0i32"
    else:
        return _portable(declaration, operation, kind)
    return f"""%p = bitcast i8* %a to {t}*
        %r = call {t} @llvm.nvvm.atomic.load.{intrinsic}({t}* %p, {t} %b)
        ret {t} %r"""


def _on_host(declaration: Declaration, operation: str, kind: str) -> str:
    t = declaration.result
    if kind.endswith("f16") and operation == "add":
        swap = """%pair = cmpxchg ptr %p, i16 %old, i16 %new seq_cst seq_cst
            %found = extractvalue {i16, i1} %pair, 0"""
        return _add_halves(kind, "entry", swap)
    if operation == "add" and kind[0] == "f":
        return f"%r = atomicrmw fadd ptr %a, {t} %b seq_cst\nret {t} %r"
    return _portable(declaration, operation, kind, "seq_cst")


FAMILIES["atomic"] = Family(Effect.ATOMIC, _on_gpu, _on_host)
