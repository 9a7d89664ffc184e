"""Hopper's copies by tensor map, and the barriers in shared memory that tell of their end.

`tensor_copy_<axes>` copies a box of an array to shared memory in the background, with zeros for what lies
outside the array. It takes the target, a barrier, the map, and a position on each axis, the contiguous one
first. The host has no maps, so what a map would hold follows: the array's address, the bytes and the rows
of the box, and each axis's extent and stride. The box's rows are swizzled as warpgroups.py describes.

A barrier's phase ends when `tensor_expect` has announced some bytes, and copies have brought as many.
`landed` tells whether the last phase to end had this parity. On a GPU it waits until that is so.
"""

from cuda_codegen.ir.primitives.host_abi import read
from cuda_codegen.ir.primitives.matrices import shared_address
from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family, argument_name

_MOST_CYCLES = 2**36  # about half a minute, after which a thread must have ended before doing its part
_WAIT = f"""{{ .reg .pred done, late; .reg .u64 began, waited;
    mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; @done bra LANDED;
    mov.u64 began, %clock64;
    AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; @done bra LANDED;
    mov.u64 waited, %clock64; sub.u64 waited, waited, began; setp.gt.u64 late, waited, {_MOST_CYCLES};
    @!late bra AGAIN; trap;
    LANDED: }}"""
_ON_BARRIERS = {
    "open": "mbarrier.init.shared::cta.b64 [$0], 1;",
    "expect": "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;",
    "close": "mbarrier.inval.shared::cta.b64 [$0];",
}


def _on_barrier(text: str, declaration: Declaration) -> str:
    constraints, arguments = "r", "i32 %shared"
    if len(declaration.arguments) > 1:
        constraints, arguments = "r,r", "i32 %shared, i32 %b"
    assembly = f'"{" ".join(text.split())}", "{constraints},~{{memory}}"'
    return f"{shared_address('%a')}call void asm sideeffect {assembly}({arguments})\n"


def _copy_on_gpu(axes: int) -> str:
    positions = ",".join(f"${3 + axis}" for axis in range(axes))
    kinds = f"{axes}d.shared::cluster.global.mbarrier::complete_tx::bytes"
    text = f"cp.async.bulk.tensor.{kinds} [$0], [$2, {{{positions}}}], [$1];"
    given = "".join(f", i32 {argument_name(3 + axis)}" for axis in range(axes))
    assembly = f'"{text}", "r,r,l{",r" * axes},~{{memory}}"'
    return f"""{shared_address("%a", "%target")}{shared_address("%b", "%barrier")}
        call void asm sideeffect {assembly}(i32 %target, i32 %barrier, i8* %c{given})
        ret void"""


_COUNT = '"atom.shared.inc.u32 $0, [$1], $2;", "=r,r,r,~{memory}"'
_COUNT_ON_GPU = f"""{shared_address("%a")}%r = call i32 asm sideeffect {_COUNT}(i32 %shared, i32 %b)
    ret i32 %r"""


def _tensor_on_gpu(declaration: Declaration, step: str, *axes: str) -> str:
    if step == "copy":
        return _copy_on_gpu(int(*axes))
    if step == "maps":
        return "ret i8* null"
    if step == "count":
        return _COUNT_ON_GPU
    return _on_barrier(_ON_BARRIERS[step], declaration) + "ret void"


# On the host, a barrier's low word has the bytes that are still to come, and its high word counts the phases.


def _copy_on_host(axes: int) -> str:
    names = map(argument_name, range(3, 6 + 3 * axes))
    positions = [next(names) for _ in range(axes)]
    data, width, rows = next(names), next(names), next(names)
    lines = [
        f"""{read("dynamic_shared")}%target = ptrtoint ptr %a to i64
        %start = sub i64 %target, %dynamic_shared
        %pool = inttoptr i64 %dynamic_shared to ptr
        %bytes = mul i64 {width}, {rows}
        %last = sub i64 {width}, 1
        %pieces = and i64 %last, 112
        br label %next
        next:
        %byte = phi i64 [0, %entry], [%following, %put]
        %row = udiv i64 %byte, {width}
        %column = urem i64 %byte, {width}
        %inside0 = and i1 true, true"""
    ]
    for axis, position in enumerate(positions):
        extent, stride = next(names), next(names)
        if axis == 0:
            lines.append(f"%item = udiv i64 %column, {stride}\n%offset0 = urem i64 %column, {stride}")
        lines.append(f"""%corner{axis} = sext i32 {position} to i64
            %index{axis} = add i64 %corner{axis}, {({0: "%item", 1: "%row"}).get(axis, "0")}
            %fits{axis} = icmp ult i64 %index{axis}, {extent}
            %inside{axis + 1} = and i1 %inside{axis}, %fits{axis}
            %step{axis} = mul i64 %index{axis}, {stride}
            %offset{axis + 1} = add i64 %offset{axis}, %step{axis}""")
    lines.append(f"""br i1 %inside{axes}, label %get, label %put
        get:
        %source = getelementptr i8, ptr {data}, i64 %offset{axes}
        %found = load i8, ptr %source
        br label %put
        put:
        %value = phi i8 [0, %next], [%found, %get]
        %plain = add i64 %start, %byte
        %upper = lshr i64 %plain, 3
        %flips = and i64 %upper, %pieces
        %swizzled = xor i64 %plain, %flips
        %at = getelementptr i8, ptr %pool, i64 %swizzled
        store i8 %value, ptr %at
        %following = add i64 %byte, 1
        %more = icmp ult i64 %following, %bytes
        br i1 %more, label %next, label %done
        done:
        %before = load i64, ptr %b
        %after = sub i64 %before, %bytes
        %missing = trunc i64 %after to i32
        %ends = icmp eq i32 %missing, 0
        %phases = select i1 %ends, i64 {2**32}, i64 0
        %state = add i64 %after, %phases
        store i64 %state, ptr %b
        ret void""")
    return "\n".join(lines)


_ON_HOST = {
    "open": "store i64 0, ptr %a\nret void",
    "expect": "store i32 %b, ptr %a\nret void",
    "close": "ret void",
    "maps": "ret ptr null",
    "count": """%r = load i32, ptr %a
        %wraps = icmp uge i32 %r, %b
        %more = add i32 %r, 1
        %new = select i1 %wraps, i32 0, i32 %more
        store i32 %new, ptr %a
        ret i32 %r""",
}
_LANDED_ON_HOST = """%at = getelementptr i32, ptr %a, i64 1
    %phases = load volatile i32, ptr %at
    %parity = and i32 %phases, 1
    %r = icmp ne i32 %parity, %b
    ret i1 %r"""

FAMILIES.update(
    # `tensor_count` adds 1 to a word and gives the old one, which goes round to 0 after the second argument.
    # `tensor_maps` is the address of the kernel's maps, which the GPU's back end gives itself.
    tensor=Family(
        Effect.OUTPUT,
        _tensor_on_gpu,
        lambda _, step, *axes: _copy_on_host(int(*axes)) if step == "copy" else _ON_HOST[step],
    ),
    landed=Family(
        Effect.FENCE,
        lambda declaration: _on_barrier(_WAIT, declaration) + "ret i1 true",
        lambda _: _LANDED_ON_HOST,
    ),
)
