"""What an assignment asks about two arrays that may overlap. Neither reads or writes them.

sharing_possible   whether two addresses may be in the same array; passes/sharing.py finds where they cannot
sharing_distance   the bytes from the first address to the second
"""

from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family


def _sharing(declaration: Declaration, question: str) -> str:
    if question == "possible":
        return "ret i1 true"
    pointer = declaration.arguments[0]
    return f"""%from = ptrtoint {pointer} %a to i64
        %to = ptrtoint {pointer} %b to i64
        %r = sub i64 %to, %from
        ret i64 %r"""


FAMILIES["sharing"] = Family(Effect.PURE, _sharing, _sharing)
