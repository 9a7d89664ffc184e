"""The debug information that ties instructions to source lines, in LLVM 7's words."""

import os

from cuda_codegen.backends.llvm import Metadata, quoted
from cuda_codegen.ir.ops import Location


class LineTables:
    """One compile unit for a whole module, since libNVVM's newer compiler cannot describe several."""

    def __init__(self, metadata: Metadata, file: str, optimized: bool) -> None:
        self._metadata, self._optimized = metadata, str(optimized).lower()
        self._files: dict[str, str] = {}
        self._inlined: dict[tuple[str, str], str] = {}
        self._locations: dict[tuple[Location, str], str] = {}
        self._unit = metadata.add(
            f"distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: {self._file(file)}, "
            f'producer: "cuda-jit", isOptimized: {self._optimized}, runtimeVersion: 0, '
            "emissionKind: DebugDirectivesOnly)"
        )
        self._signature = metadata.add("!DISubroutineType(types: !{})")
        versions = [
            metadata.add('!{i32 2, !"Dwarf Version", i32 4}'),
            metadata.add('!{i32 1, !"Debug Info Version", i32 3}'),
        ]
        metadata.lines += [
            f"!llvm.dbg.cu = !{{{self._unit}}}",
            f"!llvm.module.flags = !{{{', '.join(versions)}}}",
        ]

    def _file(self, path: str) -> str:
        if path not in self._files:
            folder, name = os.path.split(os.path.abspath(path))
            self._files[path] = self._metadata.add(
                f"!DIFile(filename: {quoted(name)}, directory: {quoted(folder)})"
            )
        return self._files[path]

    def function(self, start: Location, symbol: str) -> str:
        file = self._file(start.file)
        return self._metadata.add(
            f"distinct !DISubprogram(name: {quoted(start.function)}, linkageName: {quoted(symbol)}, "
            f"scope: {file}, file: {file}, line: {start.line}, type: {self._signature}, "
            f"scopeLine: {start.line}, isDefinition: true, isOptimized: {self._optimized}, "
            f"unit: {self._unit})"
        )

    def location(self, place: Location, function: str) -> str:
        """`function` is the node of the function that holds the instruction."""
        if (place, function) not in self._locations:
            scope = function
            if place.caller:
                scope = f"{self._inlined_function(place)}, inlinedAt: {self.location(place.caller, function)}"
            node = self._metadata.add(f"!DILocation(line: {place.line}, column: 1, scope: {scope})")
            self._locations[place, function] = node
        return self._locations[place, function]

    def _inlined_function(self, place: Location) -> str:
        key = place.file, place.function
        if key not in self._inlined:
            name = "".join(each if each.isascii() and each.isalnum() else "_" for each in place.function)
            self._inlined[key] = self.function(place, f"_Z{len(name)}{name}v")
        return self._inlined[key]
