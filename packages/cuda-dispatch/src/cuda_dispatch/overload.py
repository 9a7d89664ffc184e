"""One signature of a kernel, loaded in one context, with the variants that launches choose from."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cuda_dispatch._native import Launcher
from cuda_dispatch._native import Overload as NativeOverload

Bounds = Mapping[str, Sequence[int]]
LaunchShape = Mapping[str, Sequence[int]]  # a "grid" and a "block", of three sizes each
_AS_LAUNCHED = (0, 0, 0)

# Both in the order that the native code uses.
KINDS = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128", "array"),
)
_CONFIGURATION = (
    *(f"{name}.{axis}" for name in ("gridDim", "blockDim", "gridsize") for axis in "xyz"),
    *("block.threads", "shared.bytes", "cluster.blocks"),
)


MAX_CLUSTER_BLOCKS = 8


class LaunchError(ValueError):
    """A launch configuration past a limit of the device or of the function."""


class Limit(NamedTuple):
    what: str
    low: int
    high: int
    source: str


class Contender(NamedTuple):
    """A variant as the native code reads it. `Overload.contender` makes one."""

    handle: int
    bounds: Sequence[int]
    grid: Sequence[int]
    block: Sequence[int]
    shared_bytes: int


def _reshaped(measures: Mapping[str, int], launch: LaunchShape) -> dict[str, int]:
    sizes = {
        f"{name}.{axis}": size
        for name, part in (("gridDim", "grid"), ("blockDim", "block"))
        for axis, size in zip("xyz", launch[part], strict=True)
    }
    return {**measures, **sizes, "block.threads": math.prod(launch["block"])}


def _measure_names(parameter: Mapping[str, Any]) -> list[str]:
    name = parameter["name"]
    if parameter["kind"] != "array":
        return [name]
    axes = [f"{part}.{axis}" for part in ("shape", "strides") for axis in range(parameter["ndim"])]
    return [f"{name}.{part}" for part in ("alignment", "overlaps", "span", *axes)]


def _writing(parameter: Mapping[str, Any], only_lent: Collection[str]) -> int:
    """As overload.cpp reads it: 0 if it is not written, 1 if the kernel's own code writes it, and else 2."""
    if not parameter.get("written"):
        return 0
    return 2 if parameter["name"] in only_lent else 1


class Overload(NativeOverload):
    """Packs arguments for the `parameters` of an artifact's manifest, and launches one of its variants.

    A launch is described by named integer measures, and a variant's facts are bounds on them.
    """

    def __init__(
        self,
        parameters: Sequence[Mapping[str, Any]],
        cooperative: bool,
        device: Any,
        only_lent: Collection[str] = (),
    ) -> None:
        """A launch raises the version of each tensor that is written, but for those in `only_lent`."""
        rows = [
            (KINDS.index(p["kind"]), p["offset"], p.get("ndim", 0), _writing(p, only_lent))
            for p in parameters
        ]
        super().__init__([field for row in rows for field in row], cooperative, getattr(device, "id", 0))
        names = [*_CONFIGURATION, *(name for parameter in parameters for name in _measure_names(parameter))]
        self._indices = {name: index for index, name in enumerate(names)}
        self._offsets = {parameter["name"]: parameter["offset"] for parameter in parameters}
        self._cooperative = cooperative
        self._device = device
        self._functions: dict[int, Any] = {}  # never unloaded: a graph or another thread may still use one
        self._reports: dict[int, Callable[[list[float]], object]] = {}  # by the number of a trial
        self._trial_numbers = itertools.count()
        self._device_limits = {
            f"{name}.{axis}": Limit(
                f"{name}.{axis}", 1, getattr(device, f"{limit}_{axis.upper()}"), "the device"
            )
            for name, limit in (("gridDim", "MAX_GRID_DIM"), ("blockDim", "MAX_BLOCK_DIM"))
            for axis in "xyz"
        }
        self._device_limits["block.threads"] = Limit(
            "threads per block", 1, device.MAX_THREADS_PER_BLOCK, "the device"
        )
        self._reserved_shared: dict[int, int] = {}  # by a function's handle
        self._device_limits["cluster.blocks"] = (
            Limit("blocks per cluster", 1, 1, "a cooperative kernel")
            if cooperative
            else Limit("blocks per cluster", 1, MAX_CLUSTER_BLOCKS, "the device")
            if device.compute_capability >= (9, 0)
            else Limit("clusters need compute capability 9.0; blocks per cluster", 1, 1, "this device")
        )

    def reserve_shared(self, function: Any, nbytes: int) -> None:
        """Ahead of `add_variant`: gives each launch of `function` this much more dynamic shared memory."""
        self._reserved_shared[function.handle] = nbytes

    def _reserved_for(self, function: Any) -> int:
        return self._reserved_shared.get(function.handle, 0)

    def give_tensor_maps(self, function: Any, maps: Sequence[Mapping[str, Any]]) -> None:
        """Ahead of `add_variant`: has each launch of `function` pass its manifest's "tensor_maps"."""
        rows = [
            [self._offsets[m["array"]], m["width"], m["rows"], *m["extents"], *m["strides"]] for m in maps
        ]
        self._give_tensor_maps(function.handle, tuple(rows))

    def measure(self, launcher: Launcher, args: tuple[Any, ...]) -> dict[str, int]:
        """The measures of a launch. Raises LaunchError if the device cannot run it."""
        measures = dict(zip(self._indices, self._measure(launcher, args), strict=True))
        _enforce(self._device_limits, measures)
        return measures

    def last_measures(self) -> dict[str, int]:
        """Those of the latest launch; empty before the first."""
        return dict(zip(self._indices, self._last_measures(), strict=False))

    def check(self, function: Any, measures: Mapping[str, int], launch: LaunchShape | None = None) -> None:
        """Raises LaunchError if `function` cannot run this launch, with `launch` in place of its shape."""
        if launch:
            measures = _reshaped(measures, launch)
            _enforce(self._device_limits, measures)
            _enforce({"cluster.blocks": Limit("blocks per cluster", 1, 1, "a reshaped launch")}, measures)
        _enforce(self._function_limits(function), measures)
        if self._cooperative:
            function.allow_dynamic_shared(self._most_dynamic_shared(function))
            blocks = math.prod(measures[f"gridDim.{axis}"] for axis in "xyz")
            shared_bytes = measures["shared.bytes"] + self._reserved_for(function)
            resident = function.max_active_blocks(measures["block.threads"], shared_bytes)
            limit = resident * self._device.MULTIPROCESSOR_COUNT
            _enforce({"": Limit("blocks in a cooperative launch", 1, limit, "this kernel")}, {"": blocks})

    def add_variant(
        self,
        function: Any,
        facts: Bounds,
        *,
        hot: bool = False,
        grid_x: int = 0,
        launch: LaunchShape | None = None,
        provisional: bool = False,
    ) -> None:
        """Lets launches that meet `facts` and the limits run `function`. Hot variants are tried first.

        The function runs with the "grid" and "block" of `launch`, if given, or with `grid_x` in place of
        gridDim.x. `watch` counts no launch of a hot variant, unless that is `provisional`.
        """
        variant = self.contender(function, facts, launch)
        if grid_x:
            variant = variant._replace(grid=(grid_x, 0, 0))
        self._install(variant, hot, provisional or not hot)

    def withdraw_variant(self, function: Any) -> None:
        """Later launches no longer run `function`. It stays loaded."""
        self._withdraw(function.handle)

    def last_used(self, function: Any) -> int:
        """A number that is greater for a variant that was launched or added later."""
        return self._last_used(function.handle)

    def contender(self, function: Any, facts: Bounds, launch: LaunchShape | None = None) -> Contender:
        """A variant for `start_trial`. Other launches do not run it."""
        limits = self._device_limits | self._function_limits(function)
        grid: Sequence[int] = _AS_LAUNCHED
        block: Sequence[int] = _AS_LAUNCHED
        if launch:
            # The function's limit is on its own block. The program's block must still suit the device.
            self.check(function, {"shared.bytes": 0, "cluster.blocks": 1}, launch)
            limits["block.threads"] = self._device_limits["block.threads"]
            limits["cluster.blocks"] = limits["cluster.blocks"]._replace(high=1)
            grid, block = tuple(launch["grid"]), tuple(launch["block"])
        function.allow_dynamic_shared(self._most_dynamic_shared(function))
        self._functions[function.handle] = function
        bounds = [*facts.items(), *((name, (limit.low, limit.high)) for name, limit in limits.items())]
        return Contender(function.handle, self._flattened(bounds), grid, block, self._reserved_for(function))

    def start_trial(
        self,
        facts: Bounds,
        order: Sequence[Contender],
        report: Callable[[list[float]], object],
        *,
        delay: int = 0,
        most_ahead: int = 0,
    ) -> int:
        """Gives the next launches that meet `facts` to these contenders, one each, after `delay` others.

        A later launch calls `report` with the seconds of each: NaN where a contender's own facts did not
        hold, and infinity where the driver refused it. Those launches ran their usual variant, as all
        captured ones do. Once `most_ahead` launches are queued behind the timed ones, the next on their
        stream waits for the times, for a second at most. The result is the number for `cancel_trial`.
        """
        number = next(self._trial_numbers)
        self._reports[number] = report
        self._start_trial(number, self._flattened(facts.items()), tuple(order), delay, most_ahead)
        return number

    def cancel_trial(self, number: int) -> None:
        """Ends a trial with no report, unless it has ended."""
        self._cancel_trial(number)
        self._reports.pop(number, None)

    def _trial_ended(self, number: int, seconds: list[float]) -> None:
        if report := self._reports.pop(number, None):
            report(seconds)

    def _flattened(self, bounds: Iterable[tuple[str, Sequence[int]]]) -> list[int]:
        return [number for name, pair in bounds for number in (self._indices[name], *pair)]

    def watch(self, names: Iterable[str], seconds: float) -> None:
        """Calls `became_hot` when launches alike in these measures have used `seconds` of device time.

        Launches that were reported start to count anew, as they do when a hot variant is added.
        """
        self._watch([self._indices[name] for name in names], seconds)

    def became_hot(self, seen: dict[str, tuple[int, int]]) -> None:
        """For subclasses: `seen` has the least and the greatest value of each measure in those launches."""

    def _became_hot(self, low: tuple[int, ...], high: tuple[int, ...]) -> None:
        self.became_hot(dict(zip(self._indices, zip(low, high, strict=True), strict=True)))

    def watch_size(self, size: float) -> None:
        """Calls `before_large_launch` once threads times bytes of arrays pass `size`, then twice that."""
        self._watch_size(size)

    def before_large_launch(self, measures: dict[str, int], size: float) -> None:
        """For subclasses: no hot variant admits this launch. One that is added now will run it."""

    def _before_large_launch(self, measures: tuple[int, ...], size: float) -> None:
        self.before_large_launch(dict(zip(self._indices, measures, strict=True)), size)

    def _most_dynamic_shared(self, function: Any) -> int:
        return int(self._device.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN - function.attributes.shared_bytes)

    def _function_limits(self, function: Any) -> dict[str, Limit]:
        attributes, reserved = function.attributes, self._reserved_for(function)
        registers = f"this kernel, by its launch_bounds or its {attributes.registers} registers a thread,"
        static = f"this kernel, beside {attributes.shared_bytes + reserved} static bytes,"
        room = self._most_dynamic_shared(function) - reserved
        return {
            "block.threads": Limit("threads per block", 1, attributes.max_threads, registers),
            "shared.bytes": Limit("bytes of dynamic shared memory", 0, room, static),
        }


def _enforce(limits: Mapping[str, Limit], measures: Mapping[str, int]) -> None:
    for name, (what, low, high, source) in limits.items():
        if not low <= measures[name] <= high:
            raise LaunchError(
                f"{what}: the launch asks for {measures[name]}, and {source} allows {low} to {high}"
            )
