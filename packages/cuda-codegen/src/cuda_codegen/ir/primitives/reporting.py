"""`report`: writes an exception's status where the host looks at its next synchronisation.

The kernel has no parameter for that. Its image holds REPORT_MARK, in whose place the loader writes the
address of a word of host memory. Code that something else has loaded traps.
"""

from cuda_codegen.ir.events import REPORT_MARK
from cuda_codegen.ir.primitives.table import FAMILIES, SUPPORT, Declaration, Effect, Family

SUPPORT["cuda_jit_mark_on_gpu"] = f"""@cuda_jit_mark = internal addrspace(1) global i64 {REPORT_MARK}, align 8
    define internal i64 @cuda_jit_mark_on_gpu() alwaysinline {{
    %r = load volatile i64, i64 addrspace(1)* @cuda_jit_mark
    ret i64 %r
    }}"""
SUPPORT["cuda_jit_mark_on_host"] = f"""@cuda_jit_mark = internal global i64 {REPORT_MARK}, align 8
    define internal i64 @cuda_jit_mark_on_host() alwaysinline {{
    %r = load volatile i64, ptr @cuda_jit_mark
    ret i64 %r
    }}"""


def _report(device: str, pointer: str) -> str:
    """The mark is odd, and no address is."""
    return f"""%address = call i64 @cuda_jit_mark_on_{device}()
        %is_mark = trunc i64 %address to i1
        br i1 %is_mark, label %trap, label %write
        trap:
        call void @llvm.trap()
        unreachable
        write:
        %word = inttoptr i64 %address to {pointer}
        store volatile i32 %a, {pointer} %word
        ret void"""


def _on_gpu(_: Declaration) -> str:
    return _report("gpu", "i32*")


def _on_host(_: Declaration) -> str:
    return _report("host", "ptr")


FAMILIES["report"] = Family(Effect.OUTPUT, _on_gpu, _on_host)
