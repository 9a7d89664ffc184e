"""What Numba has made of a function."""

import functools
from dataclasses import dataclass, field

from numba.core import funcdesc, ir, typing
from numba.core.annotations.type_annotations import TypeAnnotation

from cuda_codegen.backends.gpu import nvvm
from cuda_codegen.numba_target.compiled.library import Library
from cuda_codegen.numba_target.compiled.modules import direct_modules
from cuda_codegen.options import Options


@dataclass(eq=False)
class Compiled:
    """One signature of a device function."""

    signature: typing.Signature
    fndesc: funcdesc.FunctionDescriptor
    library: Library
    func_ir: ir.FunctionIR
    options: Options = field(default_factory=Options)
    callees: "list[Compiled]" = field(default_factory=list)

    @functools.cached_property
    def type_annotation(self) -> TypeAnnotation:
        signature, fndesc = self.signature, self.fndesc
        arguments = signature.args, signature.return_type
        return TypeAnnotation(self.func_ir, fndesc.typemap, fndesc.calltypes, (), None, *arguments)

    def inspect_llvm(self) -> str:
        return "\n".join(library.text for library in self.library.closure())

    def inspect_asm(self, cc: tuple[int, int]) -> str:
        name = self.fndesc.mangled_name
        modules = direct_modules(self.library, self.options, name, symbol=name)
        target, options = nvvm.architecture(cc), self.options.as_data()
        return nvvm.compile_modules(modules, target, options, fuse=True).decode()
