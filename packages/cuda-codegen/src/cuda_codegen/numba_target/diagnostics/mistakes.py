"""Chooses the explanation of a failed statement."""

import inspect
import linecache
import re
from collections.abc import Callable

from numba.core import errors, ir

from cuda_codegen.numba_target.diagnostics import calls, indexing, names, values, words
from cuda_codegen.numba_target.diagnostics.diagnosis import Diagnosis, only_in_ours
from cuda_codegen.numba_target.diagnostics.sites import Site, causes
from cuda_codegen.numba_target.type_system.described import Described
from cuda_codegen.numba_target.typed import own_methods
from cuda_codegen.support.boundary import is_deliberate

# By the statement's class, or the operation of its expression. Each gives None where it sees no mistake.
_BY_OPERATION: dict[object, Callable[[Site], Diagnosis | None]] = {
    **dict.fromkeys((ir.Global, ir.FreeVar), names.captured_value),
    "getattr": names.attribute,
    ir.SetAttr: names.set_attribute,
    **dict.fromkeys(("getitem", "static_getitem", ir.SetItem, ir.StaticSetItem), indexing.subscript),
    **dict.fromkeys(("binop", "inplace_binop", "unary"), values.operation),
    "exhaust_iter": values.unpacking,
    "getiter": values.iteration,
    **dict.fromkeys(("build_list", "build_set", "build_map"), values.container),
    "call": calls.call,
}
# Syntax that Numba refuses before it makes statements, by what it says then.
_SYNTAX = {
    "IMPORT_NAME": Diagnosis("a kernel cannot import", "move the import to the top of the file"),
    "(STORE|DELETE)_GLOBAL": Diagnosis(
        "a kernel cannot assign to a global variable", "write the value to an array argument"
    ),
    "LOAD_BUILD_CLASS": Diagnosis("a kernel cannot define a class"),
    "context.manager|with.*context|BEFORE_WITH": Diagnosis("a kernel cannot have a `with` statement"),
    r"\byield\b": Diagnosis(
        "kernels and device functions cannot yield", "write a loop, or return a generator expression"
    ),
    "format spec|FORMAT_(VALUE|WITH_SPEC)": only_in_ours("an f-string"),
    r"CALL_FUNCTION_EX with \*\*|DICT_MERGE": only_in_ours("** arguments"),
    "MATCH_[A-Z]+|GET_LEN": only_in_ours("this `match`"),
    "UNPACK_EX": only_in_ours("a starred target"),
}


def _assigns_in_an_expression(site: Site) -> bool:
    code = site.function.__code__
    return any(":=" in linecache.getline(code.co_filename, line or 0) for _, _, line in code.co_lines())


def _own_method(site: Site) -> Diagnosis | None:
    """What the tuple's method gave in its place may be why a later statement fails."""
    if found := site.func_ir and own_methods.first_own_method(site.func_ir, site.types):
        site.point_at(found[0])
        return Diagnosis(own_methods.refusal(found[1]), only_numba_lacks=True)
    return None


def diagnose(site: Site) -> Diagnosis:
    if Described.__module__ in str(site.error) or any(
        isinstance(each, Described) for each in site.types.values()
    ):
        return only_in_ours("a dataclass or a plain function as an argument")
    if found := _own_method(site) or calls.literally(site) or calls.function_pointer(site):
        return found
    expression = site.expression
    operation = getattr(expression, "op", type(expression))
    is_refusal = isinstance(site.error, errors.NumbaError) or is_deliberate(site.error)
    # Numba trips over keywords and a module's missing names. Any other crash is not the user's mistake.
    if is_refusal or operation == "getattr" or (operation == "call" and expression.kws):
        for explain in (values.two_types, _BY_OPERATION.get(operation), values.use_of_container):
            if explain and (found := explain(site)):
                return found
    if isinstance(site.error, errors.NotDefinedError):
        return Diagnosis(f"`{site.error.name}` is used before it is assigned")
    if expression is None:
        for statement in site.statements():
            if isinstance(getattr(statement, "value", None), ir.Yield):
                site.point_at(statement)
    if isinstance(expression, ir.DelItem):
        return Diagnosis("a kernel cannot delete an item")
    said = words.gist(causes(site.error)[-1])
    if said.startswith("Type of variable '$") and _assigns_in_an_expression(site):
        return only_in_ours("`:=`")
    if re.search(r"\byield\b", said) and not site.function.__code__.co_flags & inspect.CO_GENERATOR:
        return only_in_ours("a generator expression")
    known = (found for pattern, found in _SYNTAX.items() if re.search(pattern, said))
    if expression is None and (found := next(known, None)):
        return found
    if is_refusal:
        return Diagnosis(said or "kernels do not support this")
    return Diagnosis(
        f"the compiler failed here with {type(site.error).__name__}{said and ': '}{said}",
        "write this another way, and report the traceback that CUDA_JIT_TRACEBACK=1 shows",
    )
