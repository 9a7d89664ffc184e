"""Makes the ways that meet agree on which object each variable and each item refers to.

    best = a                                  best = @1
    if closer:              ->    one way:    best = @3    @3 = the items of @1    @1=@3 is True
        best = b                  the other:  best = @3    @3 = the items of @2    @2=@3 is True

After that, objects are joined by name, as variables are. Those that nothing refers to any more are dropped.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations, product

from cuda_codegen.frontend.alternatives import Either, family
from cuda_codegen.frontend.heap import SPOILT, Heap, Reference, birth, is_on_heap
from cuda_codegen.frontend.joins import Variables
from cuda_codegen.frontend.richness import holds_reference
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, NeedsUnrolling, Refusal, Tuple
from cuda_codegen.semantics.numbers import BOOL, number

MOST_DEPTH = 32  # of objects within objects
Path = tuple[Hashable, ...]  # from a datum to a reference within it


def references_in(datum: Datum, path: Path = ()) -> Iterator[tuple[Path, Reference]]:
    if isinstance(datum, Reference):
        yield (*path, datum.cls), datum
    elif isinstance(datum, Either):
        for option in datum.options:
            yield from references_in(option, path)
    elif isinstance(datum, Tuple):
        for index, item in enumerate(datum.items):
            if isinstance(item, Reference | Either | Tuple):
                yield from references_in(item, (*path, family(datum.kind), index))


def with_references(datum: Datum, replace: Callable[[Path, Reference], Datum], path: Path = ()) -> Datum:
    if isinstance(datum, Reference):
        return replace((*path, datum.cls), datum)
    if isinstance(datum, Either):
        return Either(datum.tag, [with_references(option, replace, path) for option in datum.options])
    if not isinstance(datum, Tuple) or not holds_reference(kind := datum.kind):
        return datum
    items = [with_references(item, replace, (*path, family(kind), at)) for at, item in enumerate(datum.items)]
    return Tuple(items, datum.named)


def too_deep() -> Refusal:
    return Refusal(
        f"a list or a struct holds itself, or others more than {MOST_DEPTH} deep",
        "keep linked data in an array, with indices for the links",
    )


class Merger:
    """For one meeting. The objects from before `mark` may be referred to from anywhere, so they all stay.

    At the head of a loop, each turn makes its objects anew under the same names, so none of those can stay.
    """

    def __init__(self, code: Code, heap: Heap, mark: int, is_loop: bool = False) -> None:
        self._code, self._heap, self._mark, self._is_loop = code, heap, mark, is_loop
        self._merged: dict[tuple[str, Path], Reference] = {}  # by the name and the path that lead to each
        self._spoilt: set[str] = set()

    @property
    def findings(self) -> int:
        """This grows whenever the kinds of the objects, as they were, no longer hold."""
        return len(self._merged) + len(self._spoilt)

    def __call__(self, states: Sequence[Variables], names: Iterable[str]) -> list[Variables]:
        """The variables on each way, of which those with these names are to be joined."""
        self._states = states
        self._results = [{name: state[name] for name in state if not is_on_heap(name)} for state in states]
        on_heap = dict.fromkeys(name for state in states for name in state if is_on_heap(name))
        old = [name for name in on_heap if "=" not in name and birth(name) < self._mark]
        # What each object that stays was called on each way.
        self._sources = {name: self._everywhere(name) for name in old}
        for name in names:
            self._merge(name, self._everywhere(name), depth=0)
        for name in old:
            if self._is_untouched(name):
                for result in self._results:
                    result[name] = states[0][name]
            else:
                self._merge(name, self._sources[name], depth=0)
        for way in range(len(states)):
            self._note_aliases(way)
        return self._results

    def _is_untouched(self, name: str) -> bool:
        """Most objects are the same on all ways, and refer only to others that stay."""
        first, youngest = self._states[0].get(name), self._heap.youngest
        if (
            first is None
            or name in self._spoilt
            or any(state.get(name) is not first for state in self._states)
        ):
            return False
        if first not in youngest:
            youngest[first] = max((birth(each.name) for _, each in references_in(first)), default=-1)
        return youngest[first] < self._mark

    def _everywhere(self, name: str) -> dict[int, str]:
        return {way: name for way, state in enumerate(self._states) if name in state}

    def _merge(self, name: str, sources: dict[int, str], depth: int) -> None:
        if depth > MOST_DEPTH:
            raise too_deep()
        data = {way: self._states[way][own] for way, own in sources.items() if own in self._states[way]}
        if name in self._spoilt or any(datum is SPOILT for datum in data.values()):
            self._spoilt.add(name)
            data = dict.fromkeys(data, SPOILT)
        elif is_on_heap(name):
            self._require_one_length(data.values())
        by_path: dict[Path, dict[int, Reference]] = defaultdict(dict)
        for way, datum in data.items():
            for path, reference in references_in(datum):
                by_path[path][way] = reference
        targets = {path: self._target(name, path, found, depth) for path, found in by_path.items()}
        for way, datum in data.items():
            if any(found.get(way, targets[path]) != targets[path] for path, found in by_path.items()):
                datum = with_references(datum, lambda path, _: targets[path])
            self._results[way][name] = datum

    def _target(self, name: str, path: Path, found: dict[int, Reference], depth: int) -> Reference:
        target, *others = set(found.values())
        is_of_one_turn = self._is_loop and birth(target.name) >= self._mark
        if others or is_of_one_turn or (name, path) in self._merged:
            if (name, path) not in self._merged:
                self._merged[name, path] = self._heap.new(target.cls)
            target = self._merged[name, path]
            sources = {way: reference.name for way, reference in found.items()}
        else:
            sources = self._everywhere(target.name)
        if target.name not in self._sources:
            self._sources[target.name] = sources
            self._merge(target.name, sources, depth + 1)
        return target

    def _require_one_length(self, contents: Iterable[Datum]) -> None:
        lengths = sorted({len(each.items) for each in contents if isinstance(each, Tuple)})
        if len(lengths) > 1:
            error = NeedsUnrolling(
                f"a list or a dict grows or shrinks as the kernel runs: it may have {lengths[0]} or "
                f"{lengths[-1]} items, and its length must be known when the kernel is compiled",
                "make it at its full length, as in `[0.0] * 8`, and count the items that are in use",
            )
            error.places = (self._heap.last_resize,) if self._heap.last_resize else ()
            raise error

    def _note_aliases(self, way: int) -> None:
        heap, state, result = self._heap, self._states[way], self._results[way]
        successors: dict[str, list[str]] = defaultdict(list)
        for name, sources in self._sources.items():
            if way in sources:
                successors[sources[way]].append(name)
        for names in successors.values():
            for pair in combinations(names, 2):
                result[heap.may_be_same(*pair)] = number(self._code, BOOL, True)
        for name, is_same in state.items():
            if "=" in name:
                first, second = name.split("=")
                for pair in product(successors.get(first, ()), successors.get(second, ())):
                    result[name if pair == (first, second) else heap.may_be_same(*pair)] = is_same
