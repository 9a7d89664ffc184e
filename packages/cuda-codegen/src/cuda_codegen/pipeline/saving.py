"""Writes kernel files, which cuda-dispatch loads. docs/artifacts.md describes the format."""

import dataclasses
import io
import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuda_codegen.backends.gpu import nvvm
from cuda_codegen.pipeline.building import build
from cuda_codegen.pipeline.standalone import checked_for, source_with, target_of
from cuda_codegen.source.function import Source, source_of
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.support.forking import forks_held
from cuda_codegen.variants.artifact import FORMAT_VERSION
from cuda_codegen.variants.facts import usual_facts


def _dtype_data(dtype: np.dtype) -> Any:
    if dtype.subdtype:
        return {"base": _dtype_data(dtype.base), "shape": dtype.shape}
    if not (dtype.fields and dtype.names):
        return dtype.str
    fields = [[name, _dtype_data(dtype[name]), dtype.fields[name][1]] for name in dtype.names]
    return {"fields": fields, "itemsize": dtype.itemsize}


def _type_data(name: str, kind: tuple[Any, ...]) -> dict[str, Any]:
    match kind:
        case "scalar", dtype if dtype.kind in "biufc":
            return {"kind": "scalar", "dtype": dtype.str}
        case "array", dtype, ndim, layout, readonly, aligned:
            details = {"ndim": ndim, "layout": layout, "readonly": readonly, "aligned": aligned}
            return {"kind": "array", "dtype": _dtype_data(dtype), **details}
        case "tuple", _, items:
            return {"kind": "tuple", "items": [_type_data(name, item) for item in items]}
        case ("pointer" | "none") as plain, *_:
            return {"kind": plain}
    raise TypeError(
        f"argument {name!r}: a saved kernel takes arrays, numbers, pointers, None and tuples of those"
    )


def _targets(cc: object) -> list[str]:
    if isinstance(cc, str):
        given = re.split("[,;]", cc)
    elif isinstance(cc, list | tuple) and not _is_one_capability(cc):
        given = list(cc)
    else:
        given = [cc]
    targets = sorted(set(map(target_of, given)), key=lambda target: (nvvm.number_of(target), target))
    if not targets:
        raise ValueError("cc names no architecture")
    for target in targets:
        nvvm.require_known(target)
    return targets


def _is_one_capability(items: Sequence[object]) -> bool:
    """Tells (9, 0) and (9, 0, "a") from (80, 90)."""
    return len(items) in (2, 3) and isinstance(items[1], int) and items[1] < 10


def _archive(files: dict[str, bytes]) -> bytes:
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # with no date, so that the bytes repeat
    return buffer.getvalue()


def _write_whole(path: str, content: bytes) -> None:
    partial = f"{path}.{os.urandom(4).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            file.write(content)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.unlink(partial)


@user_facing
@forks_held()
def save_kernel(
    path: str | os.PathLike[str],
    kernel: Callable[..., Any] | Source,
    sig: object,
    cc: str | Sequence[Any] | None = None,
    **options: object,
) -> None:
    """Compiles a kernel for one signature and one or several architectures, into a file.

    A decorated kernel keeps its decorator's options, unless `options`, such as `fastmath=True`, are given.
    `cuda_dispatch.load_kernel` loads the file, and needs no compiler.
    """
    from cuda_codegen.frontend.binding import parameter_names
    from cuda_codegen.numba_target.argument_types import from_numba, parse_signature

    source = None if options else source_of(kernel)
    source = source or source_with(kernel, checked_for(kernel, **options))
    if source.options.check:
        source = Source(source.function, dataclasses.replace(source.options, check=False))
    if source.options.debug:
        raise ValueError("a debug=True kernel cannot be saved, since only cuda-jit raises its exceptions")
    targets, (args, return_type) = _targets(cc), parse_signature(sig)
    if str(return_type).lower() != "none":
        raise TypeError(f"CUDA kernel must have void return type, not {return_type}")
    program = source.lower_kernel(args)
    captured = (value for each in source.with_methods() for _, value in each.snapshot.captured())
    if any(hasattr(value, "__cuda_array_interface__") for value in captured):
        raise ValueError("the kernel captures a device array, whose address no other process has: pass it")
    names = parameter_names(source.snapshot.function)
    arguments = [{"name": n, **_type_data(n, from_numba(kind))} for n, kind in zip(names, args, strict=True)]
    choices = {"usual": usual_facts(program), "general": {}}
    images, files = [], {}
    for target in targets:
        for label, facts in choices.items():
            if facts or label == "general":
                name, (image, about) = f"{target}.{label}.cubin", build(program, target, facts)
                images.append({"file": name, **{key: about[key] for key in ("target", "facts", "resources")}})
                files[name] = image
    manifest = {
        "format": FORMAT_VERSION,
        "name": source.function.__name__,
        "entry": program.entry,
        "arguments": arguments,
        "parameters": program.parameters,
        "cooperative": program.cooperative,
        "images": images,
    }
    _write_whole(
        os.fspath(path), _archive({"manifest.json": json.dumps(manifest, indent=1).encode(), **files})
    )
