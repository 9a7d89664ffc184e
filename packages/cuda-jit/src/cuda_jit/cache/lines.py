"""A kernel that has moved in its file is still a hit. This moves the lines that its entries name with it."""

import functools
import json
from collections.abc import Mapping, Sequence

from cuda_codegen import Remark, Source
from cuda_jit.cache.key import places

Moves = Mapping[str, str]  # from "file:line" then to "file:line" now
_LOCATION = "location "  # begins a line at the head of a Program's code


class Lines:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources

    @functools.cached_property
    def places(self) -> list[str]:
        return places(self._sources)

    @functools.cached_property
    def marks(self) -> dict[str, int]:
        """For each line, one of its instructions. An entry that names lines holds this."""
        return {place: index for index, place in enumerate(self.places)}

    def moves(self, marks: Mapping[str, int]) -> Moves:
        return {place: self.places[index] for place, index in marks.items() if self.places[index] != place}


def _moved(file: str, line: int, moves: Moves) -> tuple[str, int]:
    new_file, _, new_line = moves.get(f"{file}:{line}", "").rpartition(":")
    return (new_file, int(new_line)) if new_line.isdecimal() else (file, line)


def moved_note(note: str, moves: Moves) -> str:
    place, colon, text = note.partition(": ")
    return f"{moves.get(place, place)}{colon}{text}"


def moved_remark(remark: Remark, moves: Moves) -> Remark:
    return Remark(*_moved(remark.file, remark.line, moves), remark.text)


def moved_exception(raised: Mapping[str, object], moves: Moves) -> dict[str, object]:
    file, line = _moved(str(raised["file"]), int(str(raised["line"])), moves)
    return {**raised, "file": file, "line": line}


def moved_code(ssa: str, moves: Moves) -> str:
    lines = ssa.split("\n")
    for number, text in enumerate(lines):
        if text.startswith(_LOCATION):
            (file, line, function), end = json.JSONDecoder().raw_decode(text, len(_LOCATION))
            lines[number] = f"{_LOCATION}{json.dumps([*_moved(file, line, moves), function])}{text[end:]}"
    return "\n".join(lines)
