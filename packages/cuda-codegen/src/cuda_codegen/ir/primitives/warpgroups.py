"""Hopper's products by warpgroups, which are four warps in a row. The host body is a model of `wgmma`.

`wgmma_<n>_<format of A>_<format of B>_<A's place>_<B's place>_<add or new>` multiplies 64 rows of A by n
columns of B, over 32 bytes along k. It takes scratch memory that only the host uses, A, B, and with `add`
the sums so far. Warp w has rows 16 * w to 16 * w + 15, and its lanes hold each 8 columns as for `mma`.

An operand's place is `words`, for the four words of A that `mma` takes, or else shared memory. There its
rows run along `k`, or `across` it, and a descriptor of 64 bits gives them:

    bits 0 to 13     the address / 16
    bits 16 to 29    the leading offset / 16: across k, from a row's first `width` bytes to its next
    bits 32 to 45    the stride / 16: from eight rows to the next eight
    bits 62 and 63   the rows' `width`, as in SWIZZLES

The swizzle exchanges pieces of 16 bytes: as many bits of the address from bit 7 on flip those from bit 4 on.

The product runs in the background. `group_arrive` comes before the first of a batch, `group_commit` closes
the batch, and `group_wait_<n>` waits for all batches but the last n. On the host it is complete at once.
"""

from cuda_codegen.ir.primitives.float8 import as_float
from cuda_codegen.ir.primitives.half import widen
from cuda_codegen.ir.primitives.host_abi import read
from cuda_codegen.ir.primitives.matrices import (
    UNLESS_ALL_CAME,
    gathered,
    offer_words,
    shared_address,
    sum_type,
)
from cuda_codegen.ir.primitives.table import FAMILIES, SUPPORT, Declaration, Effect, Family, argument_name

DEPTH_BYTES = 32
SWIZZLES = {128: 1, 64: 2, 32: 3}
ITEM_BYTES = {"f16": 2, "bf16": 2, "tf32": 4, "s8": 1, "u8": 1, "e4m3": 1, "e5m2": 1}
_ADDRESS_BITS = 2**18 - 1  # the higher ones tell the blocks of a cluster apart


def _operands(declaration: Declaration, first_place: str) -> tuple[list[str], str, list[str]]:
    """The names of A's words or descriptor, of B's descriptor, and of the sums."""
    names = [argument_name(index) for index in range(1, len(declaration.arguments))]
    count = 4 if first_place == "words" else 1
    return names[:count], names[count], names[count + 1 :]


# On a GPU


def _wgmma_on_gpu(
    declaration: Declaration, columns: str, first: str, second: str, a_place: str, b_place: str, start: str
) -> str:
    a, b, sums = _operands(declaration, a_place)
    kind, count = sum_type(first), int(columns) // 2
    numbers = [f"${number}" for number in range(count + len(a) + 1)]
    a_text, a_kind, a_letter = numbers[count], "i64", "l"
    if a_place == "words":
        a_text, a_kind, a_letter = f"{{{','.join(numbers[count:-1])}}}", "i32", "r"
    fields = [f"{{{','.join(numbers[:count])}}}", a_text, numbers[-1], "1" if start == "add" else "0"]
    if kind == "float":
        fields += ["1", "1"]  # neither operand is negated
    if ITEM_BYTES[first] == 2:
        fields += [{"k": "0", "across": "1"}[place] for place in (a_place, b_place) if place != "words"]
    total, letter = ("f32", "f") if kind == "float" else ("s32", "r")
    shape = f"m64n{columns}k{DEPTH_BYTES // ITEM_BYTES[first]}"
    text = f"wgmma.mma_async.sync.aligned.{shape}.{total}.{first}.{second} {', '.join(fields)};"
    constraints = [*[f"={letter}"] * count, *[a_letter] * len(a), "l", *map(str, range(len(sums)))]
    arguments = [*(f"{a_kind} {each}" for each in a), f"i64 {b}", *(f"{kind} {each}" for each in sums)]
    assembly = f'asm sideeffect "{text}", "{",".join(constraints)},~{{memory}}"'
    result = declaration.result
    return f"%r = call {result} {assembly}({', '.join(arguments)}) convergent\nret {result} %r"


_STEPS = {
    "arrive": "wgmma.fence.sync.aligned",
    "commit": "wgmma.commit_group.sync.aligned",
    "wait": "wgmma.wait_group.sync.aligned",
    # Ahead of a barrier, it lets the products after that barrier see what the thread has written.
    "publish": "fence.proxy.async.shared::cta",
}


def _group_on_gpu(_: Declaration, step: str, *pending: str) -> str:
    text = " ".join([_STEPS[step], *pending])
    return f'call void asm sideeffect "{text};", "~{{memory}}"() convergent\nret void'


def _baton_on_gpu(_: Declaration, step: str) -> str:
    text = f"bar.{'sync' if step == 'take' else 'arrive'} $0, 256;"
    return f'call void asm sideeffect "{text}", "r,~{{memory}}"(i32 %a) convergent\nret void'


def _pin_on_gpu(_: Declaration, kind: str) -> str:
    letter = "f" if kind == "float" else "r"
    return f'%r = call {kind} asm sideeffect "", "={letter},0,~{{memory}}"({kind} %a)\nret {kind} %r'


# The model


def _in_shared(name: str, descriptor: str, place: str, size: int, line: str) -> str:
    """Makes `<name>.at`, the address of item `%k` of a row of A or a column of B."""
    row, item = (line, "%k") if place == "k" else ("%k", line)
    leading = "0" if place == "k" else f"{name}.leading"
    fields = "".join(
        f"""{name}.{field}.moved = lshr i64 {descriptor}, {shift}
        {name}.{field}.units = and i64 {name}.{field}.moved, 16383
        {name}.{field} = shl i64 {name}.{field}.units, 4\n"""
        for field, shift in (("start", 0), ("leading", 16), ("stride", 32))
    )
    return f"""{fields}{name}.mode = lshr i64 {descriptor}, 62
        {name}.log = sub i64 8, {name}.mode
        {name}.width = shl i64 1, {name}.log
        {name}.last = sub i64 {name}.width, 1
        {name}.byte = mul i64 {item}, {size}
        {name}.slab = lshr i64 {name}.byte, {name}.log
        {name}.eights = lshr i64 {row}, 3
        {name}.ones = and i64 {row}, 7
        {name}.term0 = and i64 {name}.byte, {name}.last
        {name}.term1 = mul i64 {name}.slab, {leading}
        {name}.term2 = mul i64 {name}.eights, {name}.stride
        {name}.term3 = mul i64 {name}.ones, {name}.width
        {name}.sum0 = add i64 {name}.start, {name}.term0
        {name}.sum1 = add i64 {name}.sum0, {name}.term1
        {name}.sum2 = add i64 {name}.sum1, {name}.term2
        {name}.plain = add i64 {name}.sum2, {name}.term3
        {name}.upper = lshr i64 {name}.plain, 3
        {name}.pieces = and i64 {name}.last, 112
        {name}.flips = and i64 {name}.upper, {name}.pieces
        {name}.offset = xor i64 {name}.plain, {name}.flips
        {name}.at = getelementptr i8, ptr %dynamic_shared, i64 {name}.offset"""


def _in_words(name: str, size: int, half: int) -> str:
    """Makes `<name>.at`, where a lane has offered item `%k` of one of this lane's two rows."""
    return f"""{name}.byte = mul i64 %k, {size}
        {name}.index = lshr i64 {name}.byte, 2
        {name}.member = and i64 {name}.index, 3
        {name}.first = and i64 %rank, 28
        {name}.lane = or i64 {name}.first, {name}.member
        {name}.offer = getelementptr i64, ptr %lanes, i64 {name}.lane
        {name}.words = load ptr, ptr {name}.offer
        {name}.later = lshr i64 {name}.byte, 4
        {name}.word = getelementptr [2 x i32], ptr {name}.words, i64 {name}.later, i64 {half}
        {name}.within = and i64 {name}.byte, 3
        {name}.at = getelementptr i8, ptr {name}.word, i64 {name}.within"""


def _item(name: str, form: str) -> str:
    """Makes `name` of the item at `<name>.at`."""
    text = f"{name}.raw = load i{8 * ITEM_BYTES[form]}, ptr {name}.at\n"
    if form == "tf32":  # the instruction ignores the 13 low bits
        return f"{text}{name}.high = and i32 {name}.raw, -8192\n{name} = bitcast i32 {name}.high to float"
    if form in ("s8", "u8"):
        return f"{text}{name} = {'sext' if form == 's8' else 'zext'} i8 {name}.raw to i32"
    convert = widen if ITEM_BYTES[form] == 2 else as_float
    return text + convert(form, f"{name}.raw", name)


def _model(first: str, second: str, a_place: str, b_place: str) -> str:
    """Adds to the lane's four sums `%start0` and so on, of the eight columns from `%left` on."""
    kind, size = sum_type(first), ITEM_BYTES[first]
    multiply, add = ("mul", "add") if kind == "i32" else ("fmul", "fadd")
    lines = [
        """%warp = and i64 %rank, 96
        %top = lshr i64 %warp, 1
        %quad = lshr i64 %rank, 2
        %group = and i64 %quad, 7
        %row0 = or i64 %top, %group
        %row1 = or i64 %row0, 8
        %member = and i64 %rank, 3
        %pair = shl i64 %member, 1
        %column0 = add i64 %left, %pair
        %column1 = add i64 %column0, 1
        br label %term
        term:
        %k = phi i64 [0, %entry], [%next, %term]""",
        *(f"%before{n} = phi {kind} [%start{n}, %entry], [%after{n}, %term]" for n in range(4)),
    ]
    for side in range(2):
        a, b = f"%a{side}", f"%b{side}"
        if a_place == "words":
            lines.append(_in_words(a, size, side))
        else:
            lines.append(_in_shared(a, "%first", a_place, size, f"%row{side}"))
        lines += [
            _item(a, first),
            _in_shared(b, "%second", b_place, size, f"%column{side}"),
            _item(b, second),
        ]
    for n in range(4):
        lines.append(f"%product{n} = {multiply} {kind} %a{n // 2}, %b{n % 2}")
        lines.append(f"%after{n} = {add} {kind} %before{n}, %product{n}")
    lines.append(f"""%next = add i64 %k, 1
        %more = icmp ult i64 %next, {DEPTH_BYTES // size}
        br i1 %more, label %term, label %done
        done:""")
    four = f"{{{', '.join([kind] * 4)}}}"
    return "\n".join([*lines, gathered(four, kind, [f"%after{n}" for n in range(4)], "sums")])


_RANK = f"""{"".join(map(read, ("tid_x", "tid_y", "tid_z", "ntid_x", "ntid_y")))}
    %plane = mul i64 %tid_z, %ntid_y
    %line = add i64 %plane, %tid_y
    %earlier = mul i64 %line, %ntid_x
    %rank = add i64 %earlier, %tid_x"""


def _wgmma_on_host(
    declaration: Declaration, columns: str, first: str, second: str, a_place: str, b_place: str, start: str
) -> str:
    (a, *_), b, sums = _operands(declaration, a_place)
    kind, name = sum_type(first), f"model_of_wgmma_{first}_{second}_{a_place}_{b_place}"
    four, common = f"{{{', '.join([kind] * 4)}}}", "ptr %lanes, ptr %dynamic_shared, i64 %rank"
    starts = ", ".join(f"{kind} %start{n}" for n in range(4))
    head = f"{four} @{name}({common}, i64 %first, i64 %second, i64 %left, {starts})"
    SUPPORT[name] = (
        f"define internal {head} noinline {{\nentry:\n{_model(first, second, a_place, b_place)}\n}}"
    )
    sums = sums or ["zeroinitializer"] * (int(columns) // 2)
    lines = [UNLESS_ALL_CAME.format(result=declaration.result), read("dynamic_shared", "ptr"), _RANK]
    descriptors = f"i64 {0 if a_place == 'words' else a}, i64 {b}"
    for at in range(0, len(sums), 4):
        given = ", ".join(f"{kind} {each}" for each in sums[at : at + 4])
        lines.append(f"%four{at} = call {four} @{name}({common}, {descriptors}, i64 {2 * at}, {given})")
        lines += [f"%sum{at + n} = extractvalue {four} %four{at}, {n}" for n in range(4)]
    return "\n".join(
        [*lines, gathered(declaration.result, kind, [f"%sum{n}" for n in range(len(sums))], "all")]
    )


def _offer(declaration: Declaration, columns: str, first: str, second: str, a_place: str, *_: str) -> str:
    return offer_words(_operands(declaration, a_place)[0] if a_place == "words" else [])


_OFFSET_ON_GPU = f"{shared_address('%a')}%r = and i32 %shared, {_ADDRESS_BITS}\nret i32 %r"
_OFFSET_ON_HOST = f"""{read("dynamic_shared")}%whole = ptrtoint ptr %a to i64
    %offset = sub i64 %whole, %dynamic_shared
    %r = trunc i64 %offset to i32
    ret i32 %r"""

FAMILIES.update(
    wgmma=Family(Effect.WAIT, _wgmma_on_gpu, _wgmma_on_host, _offer),
    group=Family(Effect.OUTPUT, _group_on_gpu, lambda *_: "ret void"),
    # `baton_take` waits for the other warpgroup's `baton_give` of the same number. Only speed depends on it.
    baton=Family(Effect.OUTPUT, _baton_on_gpu, lambda *_: "ret void"),
    # Gives its argument, and keeps what computes or uses that on its own side of `group_arrive` or a wait.
    pin=Family(Effect.OUTPUT, _pin_on_gpu, lambda _, kind: f"ret {kind} %a"),
    # The address that a descriptor has for a pointer into dynamic shared memory.
    described=Family(Effect.PURE, lambda _: _OFFSET_ON_GPU, lambda _: _OFFSET_ON_HOST),
)
