"""The tensor cores' instructions. Each host body is a model of the instruction, lane by lane.

`mma_<format of A>_<format of B>` is PTX's `mma.sync` of the shape m16n8, with 32 bytes along k. It takes
scratch memory that only the host uses, four words of A, two of B and four sums, and gives four sums.
A lane is member `lane % 4` of the group `lane // 4`. With `per` items in a word:

    word w of A   row group + 8 * (w % 2)    k = (member + 4 * (w // 2)) * per, and the items that follow
    word w of B   column group               k = (member + 4 * w) * per, and the items that follow
    sum s         row group + 8 * (s // 2)   column 2 * member + s % 2

`ldmatrix_<count>` reads matrices of 8 rows of 16 bytes. Lanes 8 * m to 8 * m + 7 give the addresses of the
rows of matrix m, and a lane gets word `member` of row `group` of each. With `_trans` the matrices, as 8 x 8
items of 16 bits, are transposed first.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence

from cuda_codegen.ir.primitives.half import widen
from cuda_codegen.ir.primitives.host_abi import Wait, read, write
from cuda_codegen.ir.primitives.table import (
    FAMILIES,
    SUPPORT,
    Declaration,
    Effect,
    Family,
    argument_name,
    since,
)

ITEMS_IN_A_WORD = {"f16": 2, "bf16": 2, "tf32": 1, "s8": 4, "u8": 4}
SCRATCH_WORDS = 16  # two sets of six, at 0 and 8, and at the end which one is next
_A, _B, _SUMS = (
    [argument_name(index) for index in span] for span in (range(1, 5), range(5, 7), range(7, 11))
)
_WHOLE_WARP = write("wait", int(Wait.WARP)) + write("mask", 2**32 - 1)
# A lane that has ended on an exception has offered nothing.
UNLESS_ALL_CAME = f"""{read("mask", "i32")}{read("lanes", "ptr")}{read("laneid", "i32")}
    %all = icmp eq i32 %mask, -1
    br i1 %all, label %whole, label %broken
    broken:
    ret {{result}} zeroinitializer
    whole:
    """


def sum_type(form: str) -> str:
    return "i32" if form.endswith("8") else "float"


def gathered(result: str, kind: str, values: Sequence[str], name: str) -> str:
    """Returns these values as one struct."""
    wholes = ["undef", *(f"%{name}.{index}" for index in range(len(values)))]
    lines = [
        f"{wholes[n + 1]} = insertvalue {result} {wholes[n]}, {kind} {v}, {n}" for n, v in enumerate(values)
    ]
    return "\n".join([*lines, f"ret {result} {wholes[-1]}"])


# The model of mma


def _items(form: str, word: str) -> Iterator[str]:
    """Makes `<word>.0` and so on of the items in a word."""
    bits = 32 // ITEMS_IN_A_WORD[form]
    if form == "tf32":  # the instruction ignores the 13 low bits
        yield f"{word}.high = and i32 {word}, -8192\n{word}.0 = bitcast i32 {word}.high to float"
        return
    for index in range(ITEMS_IN_A_WORD[form]):
        item = f"{word}.{index}"
        yield f"{item}.moved = lshr i32 {word}, {index * bits}"
        yield f"{item}.raw = trunc i32 {item}.moved to i{bits}"
        if bits == 16:
            yield widen(form, f"{item}.raw", item)
        else:
            yield f"{item} = {form[0].replace('u', 'z')}ext i8 {item}.raw to i32"


def _model(first: str, second: str, fetch: Callable[[str, str, int], str], sums: Sequence[str]) -> str:
    """`fetch(name, lane, word)` gets one of a lane's six words. This lane is `%laneid`."""
    kind = sum_type(first)
    multiply, add = ("mul", "add") if kind == "i32" else ("fmul", "fadd")
    lines = ["%row = and i32 %laneid, 28\n%member = and i32 %laneid, 3\n%column = shl i32 %member, 3"]
    totals = list(sums)
    for half, member in itertools.product(range(2), range(4)):
        for side in range(2):
            row, column = (f"%{axis}.{half}.{member}.{side}" for axis in "rc")
            lines += [f"{row}.lane = add i32 %row, {member}", fetch(row, f"{row}.lane", 2 * half + side)]
            lines += [f"{column}.lane = add i32 %column, {4 * side + member}"]
            lines += [fetch(column, f"{column}.lane", 4 + half), *_items(first, row), *_items(second, column)]
        for item, index in itertools.product(range(ITEMS_IN_A_WORD[first]), range(4)):
            a = f"%r.{half}.{member}.{index // 2}.{item}"
            b = f"%c.{half}.{member}.{index % 2}.{item}"
            total = f"%sum.{half}.{member}.{item}.{index}"
            lines.append(f"{total}.term = {multiply} {kind} {a}, {b}")
            lines.append(f"{total} = {add} {kind} {totals[index]}, {total}.term")
            totals[index] = total
    return "\n".join([*lines, gathered(f"{{{', '.join([kind] * 4)}}}", kind, totals, "modelled")])


def _fetch_from_memory(name: str, lane: str, word: int) -> str:
    return f"""{name}.offer = getelementptr i64, ptr %lanes, i32 {lane}
        {name}.words = load ptr, ptr {name}.offer
        {name}.at = getelementptr i32, ptr {name}.words, i32 {word}
        {name} = load i32, ptr {name}.at"""


def _fetch_by_shuffle(name: str, lane: str, word: int) -> str:
    assembly = '"shfl.sync.idx.b32 $0, $1, $2, 31, -1;", "=r,r,r"'
    return f"{name} = call i32 asm sideeffect {assembly}(i32 {[*_A, *_B][word]}, i32 {lane}) convergent"


def offer_words(words: Sequence[str]) -> str:
    """A lane may be one instruction ahead of those that still read its words, so it has two sets."""
    lines = [
        f"%next.at = getelementptr i32, ptr %a, i32 {SCRATCH_WORDS - 1}\n%next = load i32, ptr %next.at",
        "%other = xor i32 %next, 8\nstore i32 %other, ptr %next.at",
        "%set = getelementptr i32, ptr %a, i32 %next",
    ]
    for index, word in enumerate(words):
        lines.append(
            f"%at{index} = getelementptr i32, ptr %set, i32 {index}\nstore i32 {word}, ptr %at{index}"
        )
    return "\n".join([*lines, _WHOLE_WARP + write("value", "%set", "ptr") + "ret void"])


def _mma_on_host(declaration: Declaration, first: str, second: str) -> str:
    name, result = f"model_of_mma_{first}_{second}", declaration.result
    parameters = ", ".join(["ptr %lanes", "i32 %laneid", *(f"{sum_type(first)} {each}" for each in _SUMS)])
    body = _model(first, second, _fetch_from_memory, _SUMS)
    SUPPORT[name] = f"define internal {result} @{name}({parameters}) noinline {{\nentry:\n{body}\n}}"
    call = f"%r = call {result} @{name}({parameters})\nret {result} %r"
    return UNLESS_ALL_CAME.format(result=result) + call


# mma on a GPU


def _assembled(declaration: Declaration, instructions: Sequence[str], name: str) -> str:
    """In the instructions, $0 to $3 are the sums, $4 to $7 the words of A, and $8 and $9 those of B."""
    result, kind = declaration.result, declaration.arguments[-1]
    register = "r" if kind == "i32" else "f"
    constraints = ",".join([*[f"={register}"] * 4, *["r"] * 6, *"0123"])
    arguments = ", ".join([*(f"i32 {word}" for word in (*_A, *_B)), *(f"{kind} {each}" for each in _SUMS)])
    text = " ".join(f"mma.sync.aligned.{instruction};" for instruction in instructions)
    call = f'call {result} asm sideeffect "{text}", "{constraints}"({arguments}) convergent'
    return f"%{name} = {call}\nret {result} %{name}"


def _mma_on_gpu(declaration: Declaration, first: str, second: str) -> str:
    total = "s32" if sum_type(first) == "i32" else "f32"
    types, sums = f"row.col.{total}.{first}.{second}.{total}", "{$0,$1,$2,$3}"
    whole = f"m16n8k{8 * ITEMS_IN_A_WORD[first]}.{types} {sums}, {{$4,$5,$6,$7}}, {{$8,$9}}, {sums}"
    # sm_75 has only smaller shapes, and neither bfloat16 nor TF32.
    if first == "f16":
        halves = [f"m16n8k8.{types} {sums}, {words}, {sums}" for words in ("{$4,$5}, {$8}", "{$6,$7}, {$9}")]
        older = _assembled(declaration, halves, "older")
    elif total == "s32":
        quarters = [("{$0,$1}", 4, 8), ("{$2,$3}", 5, 8), ("{$0,$1}", 6, 9), ("{$2,$3}", 7, 9)]
        steps = [f"m8n8k16.{types} {pair}, {{${a}}}, {{${b}}}, {pair}" for pair, a, b in quarters]
        older = _assembled(declaration, steps, "older")
    else:
        lane = "%laneid = call i32 @llvm.nvvm.read.ptx.sreg.laneid()\n"
        older = lane + _model(first, second, _fetch_by_shuffle, _SUMS)
    return since(80, _assembled(declaration, [whole], "newer"), older)


# ldmatrix


def shared_address(pointer: str, name: str = "%shared") -> str:
    """Makes `name`, the 32 bits by which PTX knows an address in shared memory."""
    return f"""{name}.pointer = addrspacecast i8* {pointer} to i8 addrspace(3)*
        {name}.wide = ptrtoint i8 addrspace(3)* {name}.pointer to i64
        {name} = trunc i64 {name}.wide to i32\n"""


def _ldmatrix_on_gpu(declaration: Declaration, count: str, *trans: str) -> str:
    words, result = int(count), declaration.result
    shape = ".".join(["m8n8", f"x{count}", *trans])
    text = (
        f"ldmatrix.sync.aligned.{shape}.shared.b16 {{{','.join(f'${n}' for n in range(words))}}}, [${words}];"
    )
    call = f'call {result} asm sideeffect "{text}", "{"=r," * words}r,~{{memory}}"(i32 %shared) convergent'
    return f"{shared_address('%a')}%r = {call}\nret {result} %r"


def _read_of_row(name: str, kind: str, row: str, index: str) -> str:
    return f"""{name}.offer = getelementptr i64, ptr %lanes, i32 {row}
        {name}.row = load ptr, ptr {name}.offer
        {name}.at = getelementptr {kind}, ptr {name}.row, i32 {index}
        {name} = load {kind}, ptr {name}.at"""


def _ldmatrix_on_host(declaration: Declaration, count: str, *trans: str) -> str:
    result, words = declaration.result, [f"%word{matrix}" for matrix in range(int(count))]
    lines = ["%group = lshr i32 %laneid, 2\n%member = and i32 %laneid, 3\n%pair = shl i32 %member, 1"]
    for matrix, word in enumerate(words):
        if not trans:
            lines.append(f"{word}.lane = add i32 %group, {8 * matrix}")
            lines.append(_read_of_row(word, "i32", f"{word}.lane", "%member"))
            continue
        for step in range(2):
            half = f"{word}.{step}"
            lines.append(f"{half}.lane = add i32 %pair, {8 * matrix + step}")
            lines += [
                _read_of_row(half, "i16", f"{half}.lane", "%group"),
                f"{half}.wide = zext i16 {half} to i32",
            ]
        lines.append(f"{word}.high = shl i32 {word}.1.wide, 16\n{word} = or i32 {word}.0.wide, {word}.high")
    lines.append(f"ret i32 {words[0]}" if count == "1" else gathered(result, "i32", words, "matrices"))
    return UNLESS_ALL_CAME.format(result=result) + "\n".join(lines)


def _offer_address(_: Declaration, *parts: str) -> str:
    return _WHOLE_WARP + write("value", "%a", "ptr") + "ret void"


FAMILIES.update(
    mma=Family(Effect.WAIT, _mma_on_gpu, _mma_on_host, lambda *_: offer_words([*_A, *_B])),
    ldmatrix=Family(Effect.WAIT, _ldmatrix_on_gpu, _ldmatrix_on_host, _offer_address),
)
