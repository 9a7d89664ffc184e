"""What lowered tiles need besides the tensor cores.

`copy_start` copies 16 bytes from global to shared memory in the background, `copy_commit` closes a group of
such copies, and `copy_wait_<n>` waits for all of the thread's groups but the last n. On the host and
on sm_75, a copy is complete at once.
"""

from cuda_codegen.ir.primitives.half import narrow
from cuda_codegen.ir.primitives.host_abi import read
from cuda_codegen.ir.primitives.matrices import shared_address
from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family, since

_COPY_AT_ONCE = """%from = bitcast i8* %b to <4 x i32>*
    %to = bitcast i8* %a to <4 x i32>*
    %words = load <4 x i32>, <4 x i32>* %from, align 16
    store <4 x i32> %words, <4 x i32>* %to, align 16
    ret void"""
_COPY_ON_HOST = (
    "%words = load <4 x i32>, ptr %b, align 16\nstore <4 x i32> %words, ptr %a, align 16\nret void"
)
_PERMUTE = """%r = call i32 asm "prmt.b32 $0, $1, $2, $3;", "=r,r,r,r"(i32 %a, i32 %b, i32 %c) readnone
    ret i32 %r"""
_COPY = "cp.async.cg.shared.global [$0], [$1], 16;"
_START_COPY = f"""{shared_address("%a")}%global = addrspacecast i8* %b to i8 addrspace(1)*
    %source = ptrtoint i8 addrspace(1)* %global to i64
    call void asm sideeffect "{_COPY}", "r,l,~{{memory}}"(i32 %shared, i64 %source)
    ret void"""


def _copy_on_gpu(_: Declaration, step: str, *pending: str) -> str:
    if step == "start":
        return since(80, _START_COPY, _COPY_AT_ONCE)
    instruction = " ".join([f"cp.async.{step}_group", *pending])
    return since(80, f'call void asm sideeffect "{instruction};", "~{{memory}}"()\nret void', "ret void")


def _copy_on_host(_: Declaration, step: str, *pending: str) -> str:
    return _COPY_ON_HOST if step == "start" else "ret void"


def _address(declaration: Declaration) -> str:
    return f"%r = ptrtoint {declaration.arguments[0]} %a to i64\nret i64 %r"


def _permute_on_host(_: Declaration) -> str:
    lines = ["%low = zext i32 %a to i64\n%wide = zext i32 %b to i64\n%high = shl i64 %wide, 32"]
    lines.append("%both = or i64 %low, %high\n%bytes = bitcast i64 %both to <8 x i8>\n%word0 = add i32 0, 0")
    for n in range(4):
        lines.append(f"""%digits{n} = lshr i32 %c, {4 * n}
            %digit{n} = and i32 %digits{n}, 7
            %byte{n} = extractelement <8 x i8> %bytes, i32 %digit{n}
            %wide{n} = zext i8 %byte{n} to i32
            %moved{n} = shl i32 %wide{n}, {8 * n}
            %word{n + 1} = or i32 %word{n}, %moved{n}""")
    return "\n".join([*lines, "ret i32 %word4"])


def _pair_portably(_: Declaration, form: str) -> str:
    return f"""{narrow(form, "%a", "%first")}{narrow(form, "%b", "%second")}
        %low = zext i16 %first to i32
        %wide = zext i16 %second to i32
        %high = shl i32 %wide, 16
        %word = or i32 %low, %high
        ret i32 %word"""


def _pair_on_gpu(declaration: Declaration, form: str) -> str:
    native = f'%r = call i32 asm "cvt.rn.{form}x2.f32 $0, $2, $1;", "=r,f,f"(float %a, float %b) readnone'
    return since(80, f"{native}\nret i32 %r", _pair_portably(declaration, form))


def _extreme_portably(declaration: Declaration, which: str, _: str) -> str:
    kind = declaration.result
    return f"""%wins = fcmp {"ogt" if which == "max" else "olt"} {kind} %a, %b
        %nan = fcmp uno {kind} %a, %a
        %first = or i1 %wins, %nan
        %extreme = select i1 %first, {kind} %a, {kind} %b
        ret {kind} %extreme"""


def _extreme_on_gpu(declaration: Declaration, which: str, kind: str) -> str:
    portable = _extreme_portably(declaration, which, kind)
    native = f'%r = call float asm "{which}.NaN.f32 $0, $1, $2;", "=f,f,f"(float %a, float %b) readnone'
    return since(80, f"{native}\nret float %r", portable) if kind == "float" else portable


_POWER_ON_GPU = '%r = call float asm "ex2.approx.ftz.f32 $0, $1;", "=f,f"(float %a) readnone\nret float %r'
_POWER_ON_HOST = """%power = call float @exp2f(float %a) nobuiltin
    %tiny = fcmp olt float %a, -126.0
    %r = select i1 %tiny, float 0.0, float %power
    ret float %r"""

FAMILIES.update(
    # It only reads global memory, and what it writes belongs to no argument.
    copy=Family(Effect.OUTPUT, _copy_on_gpu, _copy_on_host),
    # An array's address, to test its alignment. Unlike a cast, this does not count as a write to the array.
    address=Family(Effect.PURE, _address, _address),
    # Four of the eight bytes of two words, by the four hexadecimal digits of a third, which are below 8.
    permute=Family(Effect.PURE, lambda _: _PERMUTE, _permute_on_host),
    # Rounds two float32 to 16 bits each, and gives them as one word with the first in its low half.
    pair=Family(Effect.PURE, _pair_on_gpu, _pair_portably),
    # The greater or the lesser of two floats, or a NaN if either is one.
    extreme=Family(Effect.PURE, _extreme_on_gpu, _extreme_portably),
    # 2 ** x within two units in the last place, but 0 in place of a subnormal number.
    power=Family(Effect.PURE, lambda _: _POWER_ON_GPU, lambda _: _POWER_ON_HOST),
    # The bytes of all dynamic shared memory. The optimiser takes `register_dynamic` for the launch's own.
    pool=Family(
        Effect.PURE,
        lambda _: '%r = call i32 asm "mov.u32 $0, %dynamic_smem_size;", "=r"() readnone\nret i32 %r',
        lambda _: f"{read('dynamic', 'i32')}ret i32 %dynamic",
    ),
)
