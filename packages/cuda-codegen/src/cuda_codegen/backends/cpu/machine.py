"""LLVM's optimiser and code generator for this machine."""

import functools

import llvmlite.binding as llvm


@functools.cache
def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(processor, features, opt=2, jit=True)


def run_once(passes: llvm.ModulePassManager, module: llvm.ModuleRef, builder: llvm.PassBuilder) -> None:
    """Runs the passes and frees them, which llvmlite's `close` fails to do: it costs 50 KB each time."""
    passes.run(module, builder)
    llvm.NewPassManager._dispose(passes)
    passes.detach()


def compile_object(text: str) -> bytes:
    machine, context = target_machine(), llvm.create_context()
    module = llvm.parse_assembly(text, context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
    run_once(builder.getModulePassManager(), module, builder)
    return bytes(machine.emit_object(module))
