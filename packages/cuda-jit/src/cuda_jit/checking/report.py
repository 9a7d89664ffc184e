"""Puts a fault in the terms of the user's program."""

import linecache
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cuda_codegen import Program
from cuda_codegen.embedding import MOST_SITES, CheckEvent
from cuda_dispatch import Array
from cuda_jit.checking import CheckError, OutOfBoundsError
from cuda_jit.checking.locating import extent_of, index_at

Site = Mapping[str, Any]

_VERBS = {
    **dict.fromkeys((CheckEvent.READ, CheckEvent.PEEK, CheckEvent.FLAG), "read"),
    **dict.fromkeys((CheckEvent.ATOMIC, CheckEvent.ACQUIRE, CheckEvent.SWAP), "atomic update"),
    **dict.fromkeys((CheckEvent.WRITE, CheckEvent.FENCED_WRITE, CheckEvent.COMMON_WRITE), "write"),
}
_MASK_FAULTS = {
    "unnamed": "does not name the calling lane, {}",
    "source": "does not name lane {}, which the shuffle reads",
    "absent": "names lanes that do not take part: {:#010x}",
}


class Party(NamedTuple):
    event: CheckEvent
    thread: tuple[int, ...]
    block: tuple[int, ...]
    place: int  # the sites of the kernel's statement and of the innermost one, counted from 1


class Fault(NamedTuple):
    kind: str
    parties: list[Party]  # the thread at fault, then any other that is involved
    address: int
    details: Sequence[int]


class Element(NamedTuple):
    array: str
    space: str
    position: Sequence[int]


def _subscript(array: str, index: Iterable[object]) -> str:
    return f"{array}[{', '.join(map(str, index)) or '()'}]"


class Report:
    def __init__(self, kernel: str, program: Program, arguments: Mapping[str, Array]) -> None:
        self._kernel, self._arguments = kernel, arguments
        self._sites: Sequence[Site] = program.checks["sites"]
        self._exceptions: Mapping[str, Mapping[str, str]] = program.checks["exceptions"]

    def is_exception(self, fault: Fault) -> bool:
        """Both devices report one as they do a bad index: with its site, and then its code."""
        return fault.kind == "index" and "raises" in self._numbered(fault.details[0])

    def error(self, fault: Fault) -> CheckError:
        kind, parties, _, details = fault
        if self.is_exception(fault):
            return self._exception(fault)
        if kind == "index" and "group" in self._numbered(details[0]):
            return self._absent(fault)
        if kind == "index":
            return self._out_of_bounds(fault)
        if kind in _MASK_FAULTS:
            what = (
                f"wrong mask in a warp operation: {details[0]:#010x} {_MASK_FAULTS[kind].format(details[1])}"
            )
            return self._error("mask", what, map(self._where, parties, ("called by", "meanwhile,")))
        if kind in ("barrier", "grid"):
            what = "threads of one block wait at different barriers"
            what = what if kind == "barrier" else "another block has ended without reaching this grid barrier"
            return self._error("barrier", what, (self._where(party, "reached by") for party in parties))
        return self._in_memory(fault)

    def _error(self, kind: str, what: str, places: Iterable[str]) -> CheckError:
        error = OutOfBoundsError if kind == "bounds" else CheckError
        return error("\n".join([f"kernel {self._kernel}: {what}", *places]), kind)

    def _site(self, position: int) -> Site:
        return self._sites[position - 1] if position else {}

    def _where(self, party: Party, doing: str, site: Site | None = None) -> str:
        site = site or self._site(party.place & MOST_SITES)
        call = self._site(party.place >> 16)
        lines = [f"  {doing} thread {party.thread} of block {party.block}"]
        for each in [site] if site.get("in_kernel") else [call, site]:
            if each:
                lines.append(f'    File "{each["file"]}", line {each["line"]}, in {each["function"]}')
                text = linecache.getline(each["file"], each["line"]).strip()
                lines += [f"      {text}"] if text else []
        return "\n".join(lines)

    def _numbered(self, number: int) -> Site:
        return next(site for site in self._sites if site["number"] == str(number))

    def _exception(self, fault: Fault) -> CheckError:
        number, code = fault.details[:2]
        what = f"the status {code} from code in another language"
        if raised := self._exceptions.get(str(code)):
            what = ": ".join(filter(None, (raised["class"], raised["message"])))
        place = self._where(fault.parties[0], "in", self._numbered(number))
        return self._error("exception", f"a thread ended on {what}", [place])

    def _absent(self, fault: Fault) -> CheckError:
        number, present, wanted = fault.details[:3]
        site = self._numbered(number)
        group = site["group"]
        what = f"only {present} of the {wanted} threads of a {group} call this function of cuda.{group}"
        place = self._where(fault.parties[0], "called by", site)
        return self._error("barrier" if group == "block" else "mask", what, [place])

    def _out_of_bounds(self, fault: Fault) -> CheckError:
        number, *words = fault.details
        site = self._numbered(number)
        index: list[int | None] = []  # None for an axis that is not indexed by an integer
        for kind in site["axes"]:
            if kind == "unsigned":
                index.append(words.pop(0) % 2**64)
            else:
                index.append(words.pop(0) if kind else None)
        shape = words[: site["ndim"]]
        axis = next(a for a, i in enumerate(index) if i is not None and not -shape[a] <= i < shape[a])
        element = _subscript(site["array"] or "an array", (":" if i is None else i for i in index))
        what = f"index {index[axis]} is out of bounds for axis {axis} with size {shape[axis]}"
        return self._error(
            "bounds",
            f"{what}: {element}, whose shape is {tuple(shape)}",
            [self._where(fault.parties[0], "in", site)],
        )

    def _elements(self, fault: Fault) -> Iterator[Element]:
        """Every name that the address has. The details are pairs of a declaration and an offset."""
        for position, offset in zip(fault.details[::2], fault.details[1::2], strict=False):
            if site := self._site(position):
                shape, size = site["shape"], site["itemsize"]
                strides = [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
                index = index_at(offset, shape, strides, size) if all(shape) else [offset // size]
                yield Element(site["array"] or f"{site['space']}.array(...)", site["space"], index or [])
        for name, array in self._arguments.items():
            offset = fault.address - extent_of(array)[0]
            if (
                array.size
                and (index := index_at(offset, array.shape, array.strides, array.dtype.itemsize)) is not None
            ):
                yield Element(name, "global", index)

    def _in_memory(self, fault: Fault) -> CheckError:
        elements, names, places = list(self._elements(fault)), [], []
        for party in fault.parties:
            written = self._site(party.place & MOST_SITES).get("array")
            element = next((e for e in elements if e.array == written), elements[0] if elements else None)
            names.append(_subscript(element.array, element.position) if element else written or "an array")
            alias = f", through {written}," if element and written not in (None, element.array) else ""
            places.append(self._where(party, f"{_VERBS[party.event]} of {names[-1]}{alias} by"))
        memory = f"{elements[0].space} memory" if elements else "memory"
        if fault.kind == "race":
            what = f"race on {names[0]} in {memory}: nothing orders these two accesses"
        elif fault.kind == "misaligned":
            what = f"misaligned access at {names[0]}: the address is no multiple of {fault.details[-1]}"
        else:
            what = f"read of uninitialised {memory}: nothing has been stored in {names[0]}"
        return self._error(fault.kind, what, places[::-1])
