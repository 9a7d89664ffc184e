"""Reads kernel files, which cuda-codegen writes. docs/artifacts.md describes the format."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cuda_dispatch.overload import _CONFIGURATION, KINDS, _measure_names
from cuda_dispatch.types import Signature, Type

FORMAT_VERSION = 1
MAX_PARAMETER_BYTES = 32764


class KernelFileError(ValueError):
    """A kernel file is corrupt, of a newer format, or has no code for this GPU."""


class Image(NamedTuple):
    capability: tuple[int, int]
    cubin: bytes
    facts: dict[str, tuple[int, int]]
    letter: str  # "a" in code for one GPU, "f" in code for one family, or else empty

    @property
    def target(self) -> str:
        return "sm_{}{}{}".format(*self.capability, self.letter)


class KernelFile(NamedTuple):
    name: str
    entry: str
    argument_names: tuple[str, ...]
    signature: Signature
    parameters: list[dict[str, Any]]
    cooperative: bool
    images: list[Image]


def _get(table: Mapping[str, Any], key: str, kind: type) -> Any:
    if type(table[key]) is not kind:
        raise ValueError(f"{key} must be of type {kind.__name__}, not {table[key]!r}")
    return table[key]


def _dtype(data: Any) -> np.dtype[Any]:
    if isinstance(data, str):
        dtype = np.dtype(data)
    elif "base" in data:
        dtype = np.dtype((_dtype(data["base"]), tuple(data["shape"])))
    else:
        names, formats, offsets = zip(*data["fields"], strict=True)
        layout: Any = {"names": names, "formats": list(map(_dtype, formats)), "offsets": offsets}
        dtype = np.dtype(layout | {"itemsize": data["itemsize"]})
    if dtype.hasobject:
        raise ValueError("a kernel cannot take Python objects")
    return dtype


def _type(data: Mapping[str, Any]) -> Type:
    match data["kind"]:
        case "scalar":
            return "scalar", _dtype(data["dtype"])
        case "array" if data["layout"] in ("C", "F", "A") and 0 <= _get(data, "ndim", int) <= 64:
            flags = _get(data, "readonly", bool), _get(data, "aligned", bool)
            return "array", _dtype(data["dtype"]), data["ndim"], data["layout"], *flags
        case "tuple":
            return "tuple", tuple, tuple(map(_type, _get(data, "items", list)))
        case "pointer":
            return "pointer", None
        case "none":
            return ("none",)
    raise ValueError(f"{data!r} is not an argument's type")


def leaves(kinds: Signature) -> Iterator[Type]:
    """The types that have a parameter each."""
    for kind in kinds:
        yield from leaves(kind[2]) if kind[0] == "tuple" else [kind] * (kind[0] != "none")


def _check_parameters(parameters: list[dict[str, Any]], signature: Signature) -> None:
    """Each must be what its argument's type implies, at the offset that C would give it."""
    end = 0
    for parameter, kind in zip(parameters, leaves(signature), strict=True):
        expected: dict[str, Any]
        if kind[0] == "array":
            expected = {"kind": "array", "ndim": kind[2], "layout": kind[3], "itemsize": kind[1].itemsize}
            expected["written"] = _get(parameter, "written", bool)
            alignment, size = 8, 8 + 16 * kind[2]
        else:
            dtype = np.dtype(np.uint64) if kind[0] == "pointer" else kind[1]
            expected, alignment, size = {"kind": dtype.name}, dtype.alignment, dtype.itemsize
        offset = -(-end // alignment) * alignment
        expected |= {"name": _get(parameter, "name", str), "offset": offset}
        alike = all(_get(parameter, key, type(value)) == value for key, value in expected.items())
        if not alike or parameter.keys() != expected.keys() or parameter["kind"] not in KINDS:
            raise ValueError(f"the parameter {parameter!r} does not fit its argument's type")
        end = offset + size
    if end > MAX_PARAMETER_BYTES:
        raise ValueError(f"the parameters take {end} bytes")


def _image(data: Mapping[str, Any], files: Mapping[str, bytes], measures: list[str]) -> Image:
    facts = {name: (low, high) for name, (low, high) in _get(data, "facts", dict).items()}
    for name, bounds in facts.items():
        if name not in measures or not all(type(end) is int and -(2**63) <= end < 2**63 for end in bounds):
            raise ValueError(f"the fact {name} in {bounds} cannot be checked")
    if not (cubin := files[data["file"]]).startswith(b"\x7fELF"):
        raise ValueError(f"{data['file']} is not a cubin")
    if not (target := re.fullmatch(r"sm_([0-9]+)([0-9])([af]?)", _get(data, "target", str))):
        raise ValueError(f"{data['target']!r} is not an architecture")
    return Image((int(target[1]), int(target[2])), cubin, facts, target[3])


def _parse(content: bytes) -> KernelFile:
    import json
    import zipfile

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        if (version := _get(manifest, "format", int)) > FORMAT_VERSION:
            raise KernelFileError(
                f"is in format {version}, and this cuda-dispatch reads up to {FORMAT_VERSION}: upgrade it"
            )
        if version < 1:
            raise ValueError(f"there is no format {version}")
        files = {name: archive.read(name) for name in archive.namelist()}  # which checks each one's CRC
    arguments, parameters = _get(manifest, "arguments", list), _get(manifest, "parameters", list)
    names, signature = tuple(_get(each, "name", str) for each in arguments), tuple(map(_type, arguments))
    _check_parameters(parameters, signature)
    measures = [*_CONFIGURATION, *(name for parameter in parameters for name in _measure_names(parameter))]
    if len(set(measures)) < len(measures) or len(set(names)) < len(names):
        raise ValueError("two arguments have one name")
    images = [_image(each, files, measures) for each in _get(manifest, "images", list)]
    name, entry = _get(manifest, "name", str), _get(manifest, "entry", str)
    return KernelFile(name, entry, names, signature, parameters, _get(manifest, "cooperative", bool), images)


def read(path: str | os.PathLike[str]) -> KernelFile:
    with open(path, "rb") as file:
        content = file.read()
    try:
        return _parse(content)
    except KernelFileError as error:
        raise KernelFileError(f"{path} {error}") from None
    except Exception as error:  # zipfile, json and NumPy each have many ways to refuse damaged bytes
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise KernelFileError(f"{path} is corrupt, or is not a kernel file: {reason}") from error
