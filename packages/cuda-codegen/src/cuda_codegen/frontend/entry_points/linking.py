"""Gathers an entry point, and all that it calls, in one module."""

from cuda_codegen.analysis.launch import Argument
from cuda_codegen.frontend.entry_points.lowered import Lowered
from cuda_codegen.frontend.translation import Translation
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.semantics.code import Needs


def linked(entry: Function, called: Translation, arguments: list[Argument]) -> Lowered:
    """`entry` calls the translation, and a launch gives it these arguments."""
    needs, translations = Needs(), called.closure()
    for translation in translations:
        needs.add(translation.needs)
    module = Module(entry.name, [entry, *(translation.function for translation in translations)])
    module.compiled_by_numba = {
        name for name, function in module.functions.items() if not function.structured
    }
    warnings = {str(warning): warning for translation in translations for warning in translation.warnings}
    signature = f"({', '.join(map(str, called.arguments))})"
    return Lowered(module, signature, arguments, needs, called.needs.sites, list(warnings.values()))
