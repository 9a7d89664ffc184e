"""Defines, in LLVM's language, the C functions that host code calls and that Windows' C library lacks."""

import re

_BESSEL = ("j0", "j1", "y0", "y1")
# The function in double precision that stands in for each, and the parameters. Its result is a float too.
_BY_DOUBLE = {
    **{name: (f"_{name}", "double") for name in _BESSEL},
    **{f"{name}f": (f"_{name}", "float") for name in _BESSEL},
    **{name: (f"_{name}", "i32 double") for name in ("jn", "yn")},
    **{f"{name}f": (f"_{name}", "i32 float") for name in ("jn", "yn")},
    "hypotf": ("hypot", "float float"),
    "ldexpf": ("ldexp", "float i32"),
}
_STANDARD_OUTPUT = 1
_ROUND_AS_C_SAYS = 32

_OTHERS = {
    "printf": f"""declare ptr @__acrt_iob_func(i32)
        declare i32 @__stdio_common_vfprintf(i64, ptr, ptr, ptr, ptr)
        define linkonce_odr i32 @printf(ptr %format, ...) {{
        %list = alloca ptr
        call void @llvm.va_start.p0(ptr %list)
        %values = load ptr, ptr %list
        %file = call ptr @__acrt_iob_func(i32 {_STANDARD_OUTPUT})
        %count = call i32 @__stdio_common_vfprintf(
            i64 {_ROUND_AS_C_SAYS}, ptr %file, ptr %format, ptr null, ptr %values)
        call void @llvm.va_end.p0(ptr %list)
        ret i32 %count
        }}""",
    "aligned_alloc": """declare ptr @_aligned_malloc(i64, i64)
        define linkonce_odr ptr @aligned_alloc(i64 %alignment, i64 %size) {
        %memory = call ptr @_aligned_malloc(i64 %size, i64 %alignment)
        ret ptr %memory
        }""",
    # Host code frees only what `aligned_alloc` gave it.
    "free": """declare void @_aligned_free(ptr)
        define linkonce_odr void @free(ptr %memory) {
        call void @_aligned_free(ptr %memory)
        ret void
        }""",
}


def _by_double(name: str) -> str:
    stand_in, listed = _BY_DOUBLE[name]
    kinds = listed.split()
    result = "float" if "float" in kinds else "double"
    wide_kinds = listed.replace("float", "double").split()
    parameters = ", ".join(f"{kind} %given{n}" for n, kind in enumerate(kinds))
    arguments = ", ".join(f"{kind} %wide{n}" for n, kind in enumerate(wide_kinds))
    lines = [f"declare double @{stand_in}({', '.join(wide_kinds)})"]
    lines.append(f"define linkonce_odr {result} @{name}({parameters}) {{")
    for n, (kind, wide) in enumerate(zip(kinds, wide_kinds, strict=True)):
        lines.append(f"%wide{n} = {'bitcast' if kind == wide else 'fpext'} {kind} %given{n} to {wide}")
    lines.append(f"%exact = call double @{stand_in}({arguments}) nobuiltin")
    lines.append(f"%result = {'fptrunc' if result == 'float' else 'bitcast'} double %exact to {result}")
    return "\n".join([*lines, f"ret {result} %result", "}"])


def definitions_for(text: str) -> list[str]:
    """A module for each of these functions that a module's text calls."""
    called = set(re.findall(r"call .*?@(\w+)\(", text))
    return [
        *(_by_double(name) for name in _BY_DOUBLE if name in called),
        *(definition for name, definition in _OTHERS.items() if name in called),
    ]
