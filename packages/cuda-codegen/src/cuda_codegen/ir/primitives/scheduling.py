"""How a thread of the CPU device gives way: to its warp's other lanes, and to Ctrl-C."""

from cuda_codegen.ir.primitives.host_abi import Wait, read, write
from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family

FUEL = 2048
# The poll touches none of the kernel's memory, so values stay in registers across it.
_SPEND = f"""{read("fuel")}%left = sub i64 %fuel, %a
    {write("fuel", "%left")}%empty = icmp slt i64 %left, 0
    br i1 %empty, label %refill, label %done
    refill:
    store i64 {FUEL}, ptr %fuel.to
    {read("poll", "ptr")}{read("block", "ptr")}
    call void %poll(ptr %block) cold nounwind memory(inaccessiblemem: readwrite)
    br label %done
    done:
    ret void"""
_ARRIVE_AT_TURN = f"{write('wait', int(Wait.TURN))}{write('value', '%a')}ret void"


def _nothing(_: Declaration) -> str:
    return "ret void"


FAMILIES.update(
    spend=Family(Effect.OUTPUT, _nothing, lambda _: _SPEND),
    turn=Family(Effect.WAIT, _nothing, _nothing, lambda _: _ARRIVE_AT_TURN),
)
