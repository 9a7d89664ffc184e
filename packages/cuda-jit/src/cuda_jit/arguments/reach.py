"""Whether a launch can reach an array: it must be on the launch's device, or on a peer of that."""

from collections.abc import Iterator

from cuda_codegen import Source
from cuda_dispatch import EVERY_DEVICE, OUT_OF_REACH, Array
from cuda_driver import Device, Stream
from cuda_jit import runtime
from cuda_jit.arrays import DeviceNDArray


def require_reachable(what: str, home: int, device: Device) -> None:
    """Raises unless kernels on `device` can use memory of the device with the id `home`."""
    if home in (device.id, EVERY_DEVICE) or home in runtime.context_of(device.id)._peers:
        return
    unreachable = "a GPU" if device.is_cpu else "the CPU"
    place = unreachable if home == OUT_OF_REACH else f"device {home}"
    raise ValueError(f"{what} is on {place}, and the launch is on another device: {device.id}, {device.name}")


def require_captured_reachable(source: Source, device: Device) -> None:
    """A captured array's address is compiled in, so on another GPU the kernel would fault."""
    for function in source.with_methods():
        for name, captured in function.snapshot.captured():
            for address in _addresses(captured):
                what = f"the array {name!r}, which {function.function.__name__} captures,"
                require_reachable(what, device.locate(address), device)


def _addresses(value: object) -> Iterator[int]:
    if not isinstance(value, type) and (interface := getattr(value, "__cuda_array_interface__", None)):
        address, _ = interface["data"]
        if address:
            yield address


def streams_of(array: Array) -> list[Stream]:
    """Those on which other work on an array is queued."""
    home = runtime.context_of(array.device_id)
    streams = [home.external_stream(array.foreign_stream)] if array.foreign_stream else []
    if isinstance(array, DeviceNDArray):
        streams.append(array._queue(0))
    return streams
