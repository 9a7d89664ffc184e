"""The `cuda-codegen` command: compiles a function of a Python file, and prints any stage."""

import argparse
import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from cuda_codegen.backends.gpu import ptxas
from cuda_codegen.errors import LinkerError, NvvmError, ToolchainError
from cuda_codegen.language.foreign import ABIS, checked_symbol
from cuda_codegen.numba_target import services
from cuda_codegen.options import Options
from cuda_codegen.pipeline import standalone
from cuda_codegen.pipeline.saving import save_kernel

_TEXTS = ("typed", "llvm", "ptx", "sass", "resources")
_BINARIES = ("cubin", "ltoir", "kernel-file")


def _stages(given: str) -> list[str]:
    spellings = {stage.replace("-", ""): [stage] for stage in (*_TEXTS, *_BINARIES)} | {"all": list(_TEXTS)}
    names = ["".join(filter(str.isalnum, name.lower())) for name in given.split(",")]
    if not spellings.keys() >= set(names):
        raise argparse.ArgumentTypeError(f"{given!r}: choose from all, {', '.join((*_TEXTS, *_BINARIES))}")
    return [stage for name in names for stage in spellings[name]]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("cuda-codegen", description="Compile a Python function for a GPU.")
    add = parser.add_argument
    add("file", type=Path, help="a Python file, which is imported")
    add("function", help="the function's name")
    add("signature", help='such as "float32(float32, int32)" or "void(float32[::1])"')
    stages = f"{', '.join(_TEXTS)}, several of those, or all; or {', '.join(_BINARIES)} (default: ptx)"
    add("--emit", type=_stages, default=["ptx"], metavar="STAGES", help=stages)
    add("-o", "--output", type=Path, help="write here instead of printing")
    add(
        "--cc",
        "--arch",
        help="such as 8.6 or sm_86; a kernel file takes several: sm_80,sm_90 (default: sm_75)",
    )
    add("--device", action="store_true", help="a device function, even if it returns nothing")
    add("--abi", type=str.lower, choices=ABIS, help="of a device function (default: c)")
    add("--name", help="the symbol")
    add("--link", action="append", default=[], metavar="FILE", help="link a kernel's cubin with this")
    add("--max-registers", type=int)
    add("--fastmath", action="store_true")
    add(
        "--promotion", type=str.lower, choices=("numba", "numpy"), help="whose rules give numbers their types"
    )
    add("--lineinfo", action="store_true")
    add("--debug", action="store_true", help="full debug information, and no optimisation")
    return parser


def _function(file: Path, name: str) -> Callable[..., object]:
    loader = SourceFileLoader(file.stem, str(file.resolve()))
    module = ModuleType(file.stem)
    module.__file__ = loader.path
    sys.modules.setdefault(file.stem, module)
    sys.path.insert(0, str(file.resolve().parent))
    loader.exec_module(module)
    if not hasattr(module, name):
        raise ValueError(f"{file} defines no {name!r}")
    function: Callable[..., object] = getattr(module, name)
    return function


class _Job:
    def __init__(self, function: Callable[..., object], given: argparse.Namespace, options: Options) -> None:
        self._source = source = standalone.source_with(function, options)
        self._signature = given.signature
        returns = source.result_for(given.signature) != ("none",)
        self._device = returns or given.device or given.abi == "c"
        symbol = None if given.name is None else checked_symbol(given.name)
        self._unit = standalone.Standalone(source, given.signature, self._device, given.abi or "c", symbol)
        self._target = standalone.target_of(given.cc)

    @functools.cached_property
    def _machine_code(self) -> tuple[bytes, dict[str, int]]:
        return standalone.machine_code(self._unit, self._target)

    def stage(self, name: str) -> str | bytes:
        match name:
            case "typed":
                return str(self._source.compile(*services.parse_signature(self._signature)).type_annotation)
            case "llvm":
                return "\n".join(self._unit.for_nvvm(self._target).modules)
            case "sass":
                return ptxas.disassemble(self._machine_code[0])
            case "resources":
                return "".join(f"{resource}: {used}\n" for resource, used in self._machine_code[1].items())
        code: str | bytes = standalone.code_of(self._unit, self._target, name)
        return code


def _run(given: argparse.Namespace) -> None:
    function = _function(given.file, given.function)
    names = "debug", "lineinfo", "fastmath", "promotion", "max_registers", "link"
    settings = {name: getattr(given, name) for name in names}
    if given.emit == ["kernel-file"]:
        chosen = {name: value for name, value in settings.items() if value}
        return save_kernel(given.output, function, given.signature, given.cc, **chosen)
    job = _Job(function, given, standalone.checked_for(function, **settings, opt=not given.debug))
    results = [job.stage(name) for name in given.emit]
    if len(results) > 1:
        results = [f"===== {name} =====\n{text!s}\n" for name, text in zip(given.emit, results, strict=True)]
    content = b"".join(result.encode() if isinstance(result, str) else result for result in results)
    (given.output.write_bytes if given.output else sys.stdout.buffer.write)(content)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    if set(given.emit) & set(_BINARIES) and (len(given.emit) > 1 or not given.output):
        parser.error(f"{', '.join(_BINARIES)} are binary: emit one alone, and give --output")
    if given.emit == ["kernel-file"] and (given.name or given.device or given.abi):
        parser.error("--name, --device and --abi do not apply to a kernel file")
    if given.output and given.output.resolve() in map(Path.resolve, (given.file, *map(Path, given.link))):
        parser.error(f"{given.output} is an input, which the output would replace")
    expected = services.error_class(), LinkerError, NvvmError, ToolchainError, OSError, TypeError, ValueError
    try:
        _run(given)
    except expected as error:
        print(f"cuda-codegen: {error}", file=sys.stderr)
        return 1
    return 0
