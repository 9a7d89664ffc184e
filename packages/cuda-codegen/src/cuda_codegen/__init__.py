"""Compiles Python functions to PTX, cubins and host code. Importing this imports no compiler."""

from cuda_codegen._moved import MOVED
from cuda_codegen.analysis.intervals import Facts
from cuda_codegen.backends.gpu.nvvm import architecture
from cuda_codegen.backends.gpu.ptxas import disassemble
from cuda_codegen.backends.gpu.toolkit import find_toolchain
from cuda_codegen.errors import (
    GradientError,
    HostCodeError,
    LinkerError,
    NvrtcError,
    NvvmError,
    ResourceError,
    ScheduleError,
    ToolchainError,
)
from cuda_codegen.language.foreign import declare_device, inline_ptx
from cuda_codegen.linking.linkable import (
    LTOIR,
    Archive,
    Cubin,
    CUSource,
    Fatbin,
    LinkableCode,
    Object,
    PTXSource,
)
from cuda_codegen.numba_target import registration
from cuda_codegen.numba_target import services as numba_services
from cuda_codegen.options import Options
from cuda_codegen.pipeline import compiler
from cuda_codegen.pipeline.building import build, llvm_text, ptx_text
from cuda_codegen.pipeline.proposals import propose
from cuda_codegen.pipeline.saving import save_kernel
from cuda_codegen.pipeline.standalone import compile, compile_all, compile_ptx, link
from cuda_codegen.source.function import Source, source_of
from cuda_codegen.support import services
from cuda_codegen.support.moved import serve_old_paths
from cuda_codegen.variants.artifact import HOST, Artifact
from cuda_codegen.variants.facts import first_facts, hot_facts, shape_measures, usual_facts
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.schedule import Machine, Proposal, Remark
from cuda_codegen.variants.sizes import LaunchSizes, Size

__version__ = "0.2.0"
__all__ = [
    "HOST",
    "LTOIR",
    "Archive",
    "Artifact",
    "CUSource",
    "Cubin",
    "Facts",
    "Fatbin",
    "GradientError",
    "HostCodeError",
    "LaunchSizes",
    "LinkableCode",
    "LinkerError",
    "Machine",
    "NvrtcError",
    "NvvmError",
    "Object",
    "Options",
    "PTXSource",
    "Program",
    "Proposal",
    "Remark",
    "ResourceError",
    "ScheduleError",
    "Size",
    "Source",
    "ToolchainError",
    "architecture",
    "build",
    "compile",
    "compile_all",
    "compile_ptx",
    "declare_device",
    "disassemble",
    "find_toolchain",
    "first_facts",
    "hot_facts",
    "inline_ptx",
    "link",
    "llvm_text",
    "propose",
    "ptx_text",
    "save_kernel",
    "shape_measures",
    "source_of",
    "usual_facts",
]

# Lower stages reach the ones above them only through protocols.
services.numba_target = numba_services
Source._compiler = compiler
registration.register()
serve_old_paths(__name__, MOVED)
