"""LLVM's optimiser and code generator for this machine."""

import functools
import sys
from typing import NamedTuple

import llvmlite.binding as llvm


@functools.cache
def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # LLVM 22's search for CRC loops takes exponential time on a loop that uses its values more than once.
    llvm.set_option("cuda-codegen", "--disable-loop-idiom-hashrecognize")
    processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(processor, features, opt=2, jit=True)


class VectorUnit(NamedTuple):
    lanes: int  # two registers of float32, so that one has work while the other waits for a result
    has_masks: bool  # whether an access can leave lanes out at no cost


def vector_unit() -> VectorUnit:
    features = llvm.get_host_cpu_features()
    if features.get("avx512bw"):
        return VectorUnit(32, has_masks=True)
    return VectorUnit(16 if features.get("avx2") else 8, has_masks=False)


def run_once(passes: llvm.ModulePassManager, module: llvm.ModuleRef, builder: llvm.PassBuilder) -> None:
    """Runs the passes and frees them, which llvmlite's `close` fails to do: it costs 50 KB each time."""
    passes.run(module, builder)
    llvm.NewPassManager._dispose(passes)
    passes.detach()


def _optimised(text: str, vectorises_loops: bool) -> llvm.ModuleRef:
    machine, context = target_machine(), llvm.create_context()
    module = llvm.parse_assembly(text, context)
    if sys.platform == "win32":
        from cuda_codegen.backends.cpu.windows_library import definitions_for

        for definition in definitions_for(text):
            module.link_in(llvm.parse_assembly(definition, context))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(2)
    tuning.loop_vectorization = vectorises_loops
    builder = llvm.create_pass_builder(machine, tuning)
    run_once(builder.getModulePassManager(), module, builder)
    return module


def _branches_on_lanes(module: llvm.ModuleRef) -> bool:
    """Whether a vectorised loop runs an operation lane by lane, in blocks such as `pred.urem.if`."""
    return "\npred." in str(module)


def compile_object(text: str) -> bytes:
    module = _optimised(text, vectorises_loops=True)
    # Where all lanes would get the same from such an operation, LLVM 22 may test only the first's condition.
    if _branches_on_lanes(module):
        module = _optimised(text, vectorises_loops=False)
    return bytes(target_machine().emit_object(module))
