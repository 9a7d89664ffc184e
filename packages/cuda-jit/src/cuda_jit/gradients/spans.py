"""Ranges of device addresses. A tape knows arrays by these, so views and aliases need no special care."""

import bisect
import itertools
import operator
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cuda_dispatch import Array


def address_of(array: Array) -> int:
    """Of its first item. Unlike `array.pointer`, it waits for nothing, so it serves only to compute with."""
    return array._extent[2]


class Span(NamedTuple):
    first: int
    end: int

    @classmethod
    def of(cls, array: Array) -> "Span":
        return cls._make(array._extent[:2])

    def overlaps(self, other: "Span") -> bool:
        return max(self.first, other.first) < min(self.end, other.end)


EVERYWHERE = Span(0, 2**64 - 1)
_FIRST, _END = operator.itemgetter(0), operator.itemgetter(1)


class Spans:
    """A set of addresses, as ranges in order. Ranges that overlap are joined, and neighbours are not."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._spans: list[Span] = []
        for span in spans:
            self.add(span)

    def _overlapping(self, span: Span) -> slice:
        start = bisect.bisect_right(self._spans, span.first, key=_END)
        return slice(start, bisect.bisect_left(self._spans, span.end, start, key=_FIRST))

    def add(self, span: Span) -> None:
        if span.first < span.end:
            joined = self._overlapping(span)
            if others := self._spans[joined]:
                span = Span(min(span.first, others[0].first), max(span.end, others[-1].end))
            self._spans[joined] = [span]

    def overlaps(self, span: Span) -> bool:
        return span.first < span.end and bool(self._spans[self._overlapping(span)])

    def holding(self, span: Span) -> Span:
        """The range that one which was added has become part of."""
        return self._spans[self._overlapping(span)][0] if span.first < span.end else span


def hulls_of(spans: Mapping[str, Span]) -> Mapping[str, Span]:
    """For each, the range of it and all that overlap it."""
    ordered = sorted(spans.values())
    if all(first.end <= second.first for first, second in itertools.pairwise(ordered)):
        return spans
    joined = Spans(ordered)
    return {name: joined.holding(span) for name, span in spans.items()}
