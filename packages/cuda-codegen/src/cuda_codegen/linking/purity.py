"""Proves from its PTX that foreign code only computes a result from its arguments.

A call to such code hides nothing from the optimiser: it writes no array, waits for no thread, and does
not know its block.
"""

import re

_COMPUTES = """abs add and bfe bfi bfind bmsk bra brev clz cnot copysign cos cvt cvta div dp2a dp4a ex2 fma
    lg2 lop3 mad mad24 max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp set setp shf shl shr
    sin slct sqrt sub szext tanh testp xor"""
_OPCODES = frozenset(_COMPUTES.split())
_PRIVATE_ACCESS = re.compile(r"(ld|st)\.(param|local)\.|ld\.(const|global\.nc)\.")
# As NVVM names them. Any other may be a special register, such as %ctaid.x or %clock.
_OTHER_REGISTER = re.compile(r"%(?!(?:(?:r|rd|rs|f|fd|p)?\d+|SPL?)\b)")
_NO_INSTRUCTION = re.compile(r"//.*|^\s*\.loc\b.*", re.MULTILINE)
_STATEMENT = re.compile(r"[\s{}]*(?:[\w$]+:[\s{}]*)*(?:@!?\S+\s+)?(\S*)(.*)", re.DOTALL)
_HEAD = r"\.func\s*(?:\([^)]*\))?\s*{}\s*\([^)]*\)\s*(?=\{{)"


def _block(text: str) -> str:
    """Up to the brace that closes the first."""
    depth = 0
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[: brace.end()]
    return text


def _statements(text: str) -> list[tuple[str, str]]:
    matches = map(_STATEMENT.match, text.split(";"))
    return [(match[1], match[2]) for match in matches if match and match[1]]


def _computes(opcode: str, operands: str) -> bool:
    if opcode in (".reg", ".local", ".param", ".pragma"):
        return True
    return opcode.split(".")[0] in _OPCODES and ".cc" not in opcode and not _OTHER_REGISTER.search(operands)


def is_pure_template(template: str) -> bool:
    return all(_computes(*statement) for statement in _statements(_NO_INSTRUCTION.sub("", template)))


def is_pure_function(ptx: str, name: str, has_result_pointer: bool, callers: tuple[str, ...] = ()) -> bool:
    ptx = _NO_INSTRUCTION.sub("", ptx)
    bodies = [_block(ptx[head.end() :]) for head in re.finditer(_HEAD.format(re.escape(name)), ptx)]
    if len(bodies) != 1 or name in callers:
        return False
    statements = _statements(bodies[0])
    targets = [operands.split(",")[0].strip() for _, operands in statements]
    result = [
        target
        for target, (opcode, operands) in zip(targets, statements, strict=True)
        if has_result_pointer
        and opcode.startswith("ld.param")
        and f"[{name}_param_0]" in operands
        and targets.count(target) == 1
    ]

    def is_pure(opcode: str, operands: str) -> bool:
        if opcode.split(".")[0] == "call":
            callee = re.match(r"\s*(?:\([^)]*\)\s*,)?\s*([\w$]+)", operands)
            return bool(callee and is_pure_function(ptx, callee[1], False, (*callers, name)))
        if re.fullmatch(r"st(\.v\d)?\.[bfsu]\d+", opcode):
            address = re.match(r"\s*\[(%\w+)", operands)
            return bool(address and address[1] in result)
        return opcode == "ret" or bool(_PRIVATE_ACCESS.match(opcode)) or _computes(opcode, operands)

    return all(is_pure(*statement) for statement in statements)
