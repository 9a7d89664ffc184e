"""`print_<types>`: printf, with the format as the first argument and 64-bit values after it."""

from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family, argument_name


def _on_gpu(declaration: Declaration, _: str) -> str:
    kinds = declaration.arguments[1:]
    lines = [f"%buffer = alloca i64, i32 {len(kinds) + 1}"]
    for index, kind in enumerate(kinds):
        lines += [
            f"%word{index} = getelementptr i64, i64* %buffer, i32 {index}",
            f"%slot{index} = bitcast i64* %word{index} to {kind}*",
            f"store {kind} {argument_name(index + 1)}, {kind}* %slot{index}",
        ]
    lines += ["%bytes = bitcast i64* %buffer to i8*", "call i32 @vprintf(i8* %a, i8* %bytes)", "ret void"]
    return "\n".join(lines)


def _on_host(declaration: Declaration, _: str) -> str:
    arguments = ", ".join(
        f"{kind} {argument_name(index)}" for index, kind in enumerate(declaration.arguments)
    )
    return f"call i32 (ptr, ...) @printf({arguments})\ncall i32 @fflush(ptr null)\nret void"


FAMILIES["print"] = Family(Effect.OUTPUT, _on_gpu, _on_host)
