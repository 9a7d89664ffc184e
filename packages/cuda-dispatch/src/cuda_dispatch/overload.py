"""One signature of a kernel, loaded in one context, with the variants that launches choose from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cuda_dispatch._native import Launcher
from cuda_dispatch._native import Overload as NativeOverload

Bounds = Mapping[str, Sequence[int]]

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


def _measure_names(parameter: Mapping[str, Any]) -> list[str]:
    name = parameter["name"]
    if parameter["kind"] != "array":
        return [name]
    axes = [f"{part}.{axis}" for part in ("shape", "strides") for axis in range(parameter["ndim"])]
    return [f"{name}.{part}" for part in ("alignment", "overlaps", "span", *axes)]


class Overload(NativeOverload):
    """Packs arguments for the `parameters` of an artifact's manifest, and launches one of its variants.

    A launch is described by named integer measures, and a variant's facts are bounds on them.
    """

    def __init__(self, parameters: Sequence[Mapping[str, Any]], cooperative: bool, device: Any) -> None:
        rows = [
            (KINDS.index(p["kind"]), p["offset"], p.get("ndim", 0), p.get("written", 0)) for p in parameters
        ]
        super().__init__([field for row in rows for field in row], cooperative, getattr(device, "id", 0))
        names = [*_CONFIGURATION, *(name for parameter in parameters for name in _measure_names(parameter))]
        self._indices = {name: index for index, name in enumerate(names)}
        self._cooperative = cooperative
        self._device = device
        self._functions: dict[int, Any] = {}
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
        self._device_limits["cluster.blocks"] = (
            Limit("blocks per cluster", 1, 1, "a cooperative kernel")
            if cooperative
            else Limit("blocks per cluster", 1, MAX_CLUSTER_BLOCKS, "the device")
            if device.compute_capability >= (9, 0)
            else Limit("clusters need compute capability 9.0; blocks per cluster", 1, 1, "this device")
        )

    def measure(self, launcher: Launcher, args: tuple[Any, ...]) -> dict[str, int]:
        """The measures of a launch. Raises LaunchError if the device cannot run it."""
        measures = dict(zip(self._indices, self._measure(launcher, args), strict=True))
        _enforce(self._device_limits, measures)
        return measures

    def check(self, function: Any, measures: Mapping[str, int]) -> None:
        """Raises LaunchError if `function` cannot run this launch."""
        _enforce(self._function_limits(function), measures)
        if self._cooperative:
            function.allow_dynamic_shared(self._most_dynamic_shared(function))
            blocks = math.prod(measures[f"gridDim.{axis}"] for axis in "xyz")
            resident = function.max_active_blocks(measures["block.threads"], measures["shared.bytes"])
            limit = resident * self._device.MULTIPROCESSOR_COUNT
            _enforce({"": Limit("blocks in a cooperative launch", 1, limit, "this kernel")}, {"": blocks})

    def add_variant(self, function: Any, facts: Bounds, *, hot: bool = False, grid_x: int = 0) -> None:
        """Lets launches that meet `facts` and the limits run `function`. Hot variants are tried first.

        A function that merges blocks is launched with `grid_x` in place of the launch's gridDim.x.
        """
        limits = self._device_limits | self._function_limits(function)
        function.allow_dynamic_shared(self._most_dynamic_shared(function))
        bounds = [*facts.items(), *((name, (limit.low, limit.high)) for name, limit in limits.items())]
        self._functions[function.handle] = function
        flat = [number for name, pair in bounds for number in (self._indices[name], *pair)]
        self._install(function.handle, flat, hot, grid_x)

    def watch(self, names: Iterable[str], seconds: float) -> None:
        """Calls `became_hot` when launches alike in these measures have used `seconds` of device time."""
        self._watch([self._indices[name] for name in names], seconds)

    def became_hot(self, seen: dict[str, tuple[int, int]]) -> None:
        """For subclasses: `seen` has the least and the greatest value of each measure in those launches."""

    def _became_hot(self, low: tuple[int, ...], high: tuple[int, ...]) -> None:
        self.became_hot(dict(zip(self._indices, zip(low, high, strict=True), strict=True)))

    def _most_dynamic_shared(self, function: Any) -> int:
        return int(self._device.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN - function.attributes.shared_bytes)

    def _function_limits(self, function: Any) -> dict[str, Limit]:
        attributes = function.attributes
        registers = f"this kernel, by its launch_bounds or its {attributes.registers} registers a thread,"
        static = f"this kernel, beside {attributes.shared_bytes} static bytes,"
        return {
            "block.threads": Limit("threads per block", 1, attributes.max_threads, registers),
            "shared.bytes": Limit(
                "bytes of dynamic shared memory", 0, self._most_dynamic_shared(function), static
            ),
        }


def _enforce(limits: Mapping[str, Limit], measures: Mapping[str, int]) -> None:
    for name, (what, low, high, source) in limits.items():
        if not low <= measures[name] <= high:
            raise LaunchError(
                f"{what}: the launch asks for {measures[name]}, and {source} allows {low} to {high}"
            )
