"""Special registers, barriers, fences and warp operations."""

from cuda_codegen.ir.primitives.host_abi import Wait, read, write
from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family, since


def _assembly(result: str, text: str, constraints: str, arguments: str = "", pure: bool = False) -> str:
    call = f'call {result} asm {"" if pure else "sideeffect "}"{text}", "{constraints}"({arguments})'
    call += " readnone" if pure else " convergent"
    return f"{call}\nret void" if result == "void" else f"%r = {call}\nret {result} %r"


def _register_on_gpu(_: Declaration, *name: str) -> str:
    if name == ("dynamic",):
        return _assembly("i32", "mov.u32 $0, %dynamic_smem_size;", "=r", pure=True)
    return f"%r = call i32 @llvm.nvvm.read.ptx.sreg.{'.'.join(name)}()\nret i32 %r"


def _register_on_host(_: Declaration, *name: str) -> str:
    word = "_".join(name)
    return f"{read(word, 'i32')}ret i32 %{word}"


def _counter_on_gpu(_: Declaration) -> str:
    """The grid barrier's counter: the second word of the workspace of a cooperative launch."""
    text = (
        "{ .reg .b32 l, h; mov.b32 h, %envreg1; mov.b32 l, %envreg2; mov.b64 $0, {l, h}; add.u64 $0, $0, 4; }"
    )
    return _assembly("i8*", text, "=l", pure=True)


def _barrier_on_gpu(declaration: Declaration, *reduction: str) -> str:
    if not reduction:
        return "call void @llvm.nvvm.barrier0()\nret void"
    return f"%r = call i32 @llvm.nvvm.barrier0.{reduction[0]}(i32 %a)\nret i32 %r"


def _arrive_at_barrier(_: Declaration, *reduction: str) -> str:
    offer = "%offer = zext i32 %a to i64\n" + write("value", "%offer") if reduction else ""
    return f"{write('wait', int(Wait.BARRIER))}{offer}ret void"


def _leave_barrier(_: Declaration, *reduction: str) -> str:
    if not reduction:
        return "ret void"
    tally = read("value", "i32") + read("mask", "i32")
    if reduction == ("popc",):
        return f"{tally}ret i32 %value"
    test = "eq i32 %value, %mask" if reduction == ("and",) else "ne i32 %value, 0"
    return f"{tally}%holds = icmp {test}\n%r = zext i1 %holds to i32\nret i32 %r"


_SHUFFLES = {  # PTX's mode and clamp, and the lane that is read
    "idx": ("idx", 31, "add i32 %operand, 0"),
    "up": ("up", 0, "sub i32 %laneid, %operand"),
    "down": ("down", 31, "add i32 %laneid, %operand"),
    "xor": ("bfly", 31, "xor i32 %laneid, %operand"),
}
# Eight ballots take less time than `match` does with many distinct values.
_MATCH_BIT = (
    "and.b32 votes, $2, {}; setp.ne.b32 holds, votes, 0; vote.sync.ballot.b32 votes, holds, $1; "
    "@!holds not.b32 votes, votes; and.b32 peers, peers, votes; "
)
_MATCH_BYTE = (
    "{ .reg .pred holds; .reg .b32 votes, peers; mov.b32 peers, -1; "
    + "".join(_MATCH_BIT.format(1 << bit) for bit in range(8))
    + "mov.b32 $0, peers; }"
)
WARP_REDUCTIONS = {"add": ("add", 0), "min": ("smin", 2**31 - 1), "max": ("smax", -(2**31))}


def _warp_on_gpu(declaration: Declaration, operation: str, detail: str = "") -> str:
    if operation == "sync":
        return "call void @llvm.nvvm.bar.warp.sync(i32 %a)\nret void"
    if operation == "active":
        return _assembly("i32", "activemask.b32 $0;", "=r")
    if operation == "reduce":  # its callers ask `since_80` first
        native = _assembly("i32", f"redux.sync.{detail}.s32 $0, $2, $1;", "=r,r,r", "i32 %a, i32 %b")
        return since(80, native, "ret i32 %b")
    if (operation, detail) == ("match", "byte"):
        return _assembly("i32", _MATCH_BYTE, "=r,r,r", "i32 %a, i32 %b")
    if operation == "match":
        return f"%r = call i32 @llvm.nvvm.match.any.sync.{detail}(i32 %a, {detail} %b)\nret i32 %r"
    if operation == "ballot":
        call = "call {i32, i1} @llvm.nvvm.vote.sync(i32 %a, i32 3, i1 %b)"
        return f"%pair = {call}\n%r = extractvalue {{i32, i1}} %pair, 0\nret i32 %r"
    # libNVVM would copy its own intrinsic into both arms of a branch on the lane, where a shuffle is slow.
    mode, clamp, _ = _SHUFFLES[detail]
    return _assembly(
        "i32", f"shfl.sync.{mode}.b32 $0, $2, $3, {clamp}, $1;", "=r,r,r,r", "i32 %a, i32 %b, i32 %c"
    )


def _arrive_in_warp(declaration: Declaration, operation: str, *_: str) -> str:
    text = write("wait", int(Wait.CONVERGED if operation == "active" else Wait.WARP))
    text += "%named = zext i32 %a to i64\n" + write("mask", "%named")
    if len(declaration.arguments) > 1:
        kind = declaration.arguments[1]
        text += f"%offer = {'bitcast' if kind == 'i64' else 'zext'} {kind} %b to i64\n" + write(
            "value", "%offer"
        )
    return text + "ret void"


def _leave_warp(declaration: Declaration, operation: str, detail: str = "") -> str:
    came = read("mask", "i32") + read("lanes", "ptr")
    if operation == "sync":
        return "ret void"
    if operation == "active":
        return f"{came}ret i32 %mask"
    if operation == "shuffle":
        return f"""{came}{read("laneid", "i32")}%operand = and i32 %c, 31
            %wanted = {_SHUFFLES[detail][2]}
            %exists = icmp ult i32 %wanted, 32
            %lane = select i1 %exists, i32 %wanted, i32 %laneid
            %slot = getelementptr i64, ptr %lanes, i32 %lane
            %r = load i32, ptr %slot
            ret i32 %r"""
    if operation == "reduce":
        intrinsic, neutral = WARP_REDUCTIONS[detail]
        return f"""{came}%offers = load <32 x i64>, ptr %lanes, align 8
            %words = trunc <32 x i64> %offers to <32 x i32>
            %present = bitcast i32 %mask to <32 x i1>
            %one = insertelement <32 x i32> poison, i32 {neutral}, i32 0
            %neutral = shufflevector <32 x i32> %one, <32 x i32> poison, <32 x i32> zeroinitializer
            %counted = select <32 x i1> %present, <32 x i32> %words, <32 x i32> %neutral
            %r = call i32 @llvm.vector.reduce.{intrinsic}.v32i32(<32 x i32> %counted)
            ret i32 %r"""
    wanted = "add i64 0, 1" if operation == "ballot" else "load i64, ptr %value.from"
    return f"""{came}{read("value")}%wanted = {wanted}
        %one = insertelement <32 x i64> poison, i64 %wanted, i32 0
        %all = shufflevector <32 x i64> %one, <32 x i64> poison, <32 x i32> zeroinitializer
        %offers = load <32 x i64>, ptr %lanes, align 8
        %equal = icmp eq <32 x i64> %offers, %all
        %bits = bitcast <32 x i1> %equal to i32
        %r = and i32 %bits, %mask
        ret i32 %r"""


FAMILIES.update(
    register=Family(Effect.PURE, _register_on_gpu, _register_on_host),
    counter=Family(
        Effect.PURE, _counter_on_gpu, lambda _: f"{read('grid_barrier', 'ptr')}ret ptr %grid_barrier"
    ),
    since=Family(
        Effect.PURE, lambda _, first: since(int(first), "ret i32 1", "ret i32 0"), lambda *_: "ret i32 1"
    ),
    barrier=Family(Effect.WAIT, _barrier_on_gpu, _leave_barrier, _arrive_at_barrier),
    warp=Family(Effect.WAIT, _warp_on_gpu, _leave_warp, _arrive_in_warp),
    fence=Family(
        Effect.FENCE,
        lambda _, scope: f"call void @llvm.nvvm.membar.{scope}()\nret void",
        lambda _, scope: "fence seq_cst\nret void",
    ),
    sleep=Family(
        Effect.FENCE,
        lambda _: _assembly("void", "nanosleep.u32 $0;", "r,~{memory}", "i32 %a"),
        lambda _: "fence acq_rel\nret void",
    ),
)
