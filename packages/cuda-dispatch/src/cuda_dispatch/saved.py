"""Launches kernels that were compiled ahead of time. Needs no compiler."""

import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import cuda_driver
from cuda_dispatch import choice, saved_format
from cuda_dispatch._native import Array, Dispatcher, Launcher
from cuda_dispatch.dlpack import EVERY_DEVICE
from cuda_dispatch.overload import LaunchError, Overload
from cuda_dispatch.ranking import Conversion, conversion
from cuda_dispatch.saved_format import Image, KernelFile, KernelFileError
from cuda_dispatch.types import Type, type_of
from cuda_driver import Context

# The GPUs within NVIDIA's systems on a chip. No cubin is promised to cross to or from one of them.
_TEGRA = frozenset({(7, 2), (8, 7), (8, 8), (10, 1), (11, 0)})


class _Borrowed(Array):
    """A view by `__cuda_array_interface__`. A launch keeps it, and so its owner, alive."""

    def __init__(self, owner: Any, device: int) -> None:
        interface = owner.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise TypeError("a kernel cannot take a masked array")
        is_record = interface["typestr"][1] == "V" and "descr" in interface
        dtype = np.lib.format.descr_to_dtype(interface["descr" if is_record else "typestr"])
        (pointer, readonly), shape = interface["data"], tuple(interface["shape"])
        packed = [dtype.itemsize * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        super().__init__(pointer or 0, shape, interface.get("strides") or packed, dtype, device, readonly)
        self.owner = owner
        self.mark_foreign(interface.get("stream") or 0, False)


def _show(kind: Type | None) -> str:
    match kind:
        case "scalar", dtype:
            return f"a number ({dtype})"
        case "array", dtype, ndim, layout, _, aligned:
            order = {"A": "strided", "F": "Fortran-ordered"}.get(layout, "C-ordered")
            return f"a {ndim}-d {order}{'' if aligned else ', misaligned'} array of {dtype}"
        case "tuple", _, items:
            return f"({', '.join(map(_show, items))})"
        case "pointer", _:
            return "an address"
    return "None" if kind == ("none",) else "a value that is not on the device"


def _leaves(value: Any) -> Iterator[Any]:
    for item in value:
        yield from _leaves(item) if isinstance(item, tuple) else [item] * (item is not None)


class SavedKernel(Dispatcher):
    """What `load_kernel` returns. Launch it as `kernel[grid, block, stream, shared_bytes](*args)`."""

    def __init__(self, file: KernelFile, images: list[Image], context: Context) -> None:
        super().__init__(file.name, file.argument_names, len(file.argument_names), False, {})
        self.__name__, self.context, self._file = file.name, context, file
        self._overload = Overload(file.parameters, file.cooperative, context.device)
        self._variants = [
            (context.load_module(image.cubin).get_function(file.entry), image.facts) for image in images
        ]
        for function, facts in self._variants:
            self._overload.add_variant(function, facts)

    def __repr__(self) -> str:
        return f"<SavedKernel {self.__name__}({', '.join(self._file.argument_names)})>"

    @functools.cached_property
    def _profiler_frame(self) -> Callable[..., None]:
        """What launches go through while a profiler runs."""

        def frame(launcher: Launcher, /, *args: Any, **kwargs: Any) -> None:
            launcher(*args, **kwargs)

        frame.__code__ = frame.__code__.replace(co_name=self.__name__, co_qualname=self.__name__)
        return frame

    def _value(self, given: Any) -> Any:
        if isinstance(given, tuple):
            return tuple(map(self._value, given))
        if not isinstance(given, Array) and hasattr(given, "__cuda_array_interface__"):
            return _Borrowed(given, self.context.device.id)
        return given

    def _check(self, values: tuple[Any, ...]) -> None:
        file = self._file
        for name, value, wanted in zip(file.argument_names, values, file.signature, strict=True):
            if (given := type_of(value)) is None or conversion(given, wanted) is Conversion.NONE:
                raise TypeError(
                    f"argument {name!r} of {file.name} must be {_show(wanted)}, not {_show(given)}"
                )
        for parameter, value in zip(file.parameters, _leaves(values), strict=True):
            if not isinstance(value, Array):
                continue
            if parameter["written"] and value.readonly:
                raise TypeError(f"argument {parameter['name']!r} is read-only, and the kernel may write it")
            if value.size and value.device_id not in (self.context.device.id, EVERY_DEVICE):
                raise ValueError(f"argument {parameter['name']!r} is not on the kernel's device")

    def _miss(self, launcher: Launcher, args: tuple[Any, ...]) -> None:
        values = self._value(args)
        self._check(values)
        choice.require_gpu()
        if not (current := self.context.device.current_context()):
            self.context.make_current()
        elif current != self.context.handle:
            raise LaunchError(f"{self.__name__} was loaded on device {self.context.device.id}, not this one")
        if self._file.cooperative or not self._overload.try_launch(launcher, values):
            self._launch_checked(launcher, values)
        else:
            self._remember(args, self._overload)

    def _launch_checked(self, launcher: Launcher, values: tuple[Any, ...]) -> None:
        """Launches, or says which limit or fact is in the way."""
        measures, broken = self._overload.measure(launcher, values), []
        for function, facts in self._variants:
            broken = [name for name, (low, high) in facts.items() if not low <= measures[name] <= high]
            if not broken:
                self._overload.check(function, measures)
                break
        if not self._overload.try_launch(launcher, values):
            raise LaunchError(f"{self.__name__} was saved for other values of {', '.join(broken)}")


def _runs_on(image: Image, capability: tuple[int, int]) -> bool:
    """Most cubins also run on the later GPUs of their major version."""
    if image.letter == "a" or not _TEGRA.isdisjoint([image.capability, capability]):
        return image.capability == capability
    return (capability[0], 0) <= image.capability <= capability


def _images_for(file: KernelFile, capability: tuple[int, int]) -> list[Image]:
    """Those of the most specific target that the GPU can run."""
    usable = [image for image in file.images if _runs_on(image, capability)]
    best = max(usable, key=lambda image: (image.capability, ("", "f", "a").index(image.letter)), default=None)
    return [image for image in usable if best and image.target == best.target]


def load_kernel(path: str | os.PathLike[str], context: Context | None = None) -> SavedKernel:
    """Loads a file of `cuda_codegen.save_kernel`, by default on the current GPU or else the first."""
    file = saved_format.read(path)
    if context is None:
        gpus = cuda_driver.gpus()
        context = Context(cuda_driver.current_gpu() or gpus[0])
    device = context.device
    major, minor = device.compute_capability
    if device.is_cpu or not (images := _images_for(file, (major, minor))):
        saved = ", ".join(dict.fromkeys(image.target for image in file.images))
        here = "the CPU device" if device.is_cpu else f"sm_{major}{minor}"
        raise KernelFileError(f"{path} has code for {saved or 'no GPU'}, which {here} cannot run")
    return SavedKernel(file, images, context)
