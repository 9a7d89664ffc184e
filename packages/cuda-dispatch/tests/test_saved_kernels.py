"""data/format1.cjk was saved by the first release, and must load for good. It holds:

def saxpy(out: float32[::1], x: float32[:], factors: (float32, int32)):
    i = cuda.grid(1)
    if i < out.size:
        out[i] += x[i] * factors[0] + factors[1]
"""

import contextlib
import copy
import io
import json
import struct
import subprocess
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cuda_driver
from cuda_dispatch import Array, KernelFileError, LaunchError, choice, load_kernel, saved_format

SAMPLE = Path(__file__).parent / "data" / "format1.cjk"
with zipfile.ZipFile(SAMPLE) as _archive:
    FILES = {name: _archive.read(name) for name in _archive.namelist()}
MANIFEST = json.loads(FILES["manifest.json"])
MANY = settings(max_examples=300, deadline=None, suppress_health_check=list(HealthCheck), database=None)


def with_manifest(path, manifest):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in (FILES | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    path.write_bytes(buffer.getvalue())
    return path


@pytest.fixture
def context(kernel, monkeypatch):
    """A GPU whose functions, by the name of their file, note their parameters."""
    monkeypatch.setattr(choice, "require_gpu", lambda: None)
    recorder = type(kernel).recorder
    device = types.SimpleNamespace(**vars(kernel.device), id=0, is_cpu=False, current_context=lambda: 1)
    device.compute_capability, seen = (8, 6), {}

    def load_module(cubin):
        function = recorder(56)
        seen[next(name for name, content in FILES.items() if content == cubin)] = function.seen
        return types.SimpleNamespace(get_function={MANIFEST["entry"]: function}.__getitem__)

    return types.SimpleNamespace(device=device, handle=1, load_module=load_module, seen=seen)


def test_each_launch_gets_an_image_whose_facts_hold(context, array):
    saxpy = load_kernel(SAMPLE, context)
    assert list(context.seen) == ["sm_80.usual.cubin", "sm_80.general.cubin"]
    usual, general = context.seen.values()
    for _ in range(2):  # the second launch stays in native code
        saxpy[1, 4](array(1600), array(3200), factors=(0.5, 7))
    assert usual == [struct.pack("6qfi", 1600, 4, 4, 3200, 4, 4, 0.5, 7)] * 2
    overlapping, strided, misaligned, huge = (
        array(1600),
        array(3200, stride=8),
        array(3204),
        array(2**40, 2**33),
    )
    for x in (overlapping, strided, huge):
        saxpy[1, 4](array(1600), x, (0.5, 7))
    saxpy[1, 4](misaligned, array(1600), (0.5, 7))
    assert (len(usual), len(general)) == (2, 4)
    interface = {"data": (4800, True), "shape": (4,), "typestr": "<f4", "version": 3}
    saxpy[1, 4](array(1600), types.SimpleNamespace(__cuda_array_interface__=interface), (0.5, 7))
    assert usual[2:] == [struct.pack("6qfi", 1600, 4, 4, 4800, 4, 4, 0.5, 7)]


def test_wrong_launches_are_refused(context, array, tmp_path):
    saxpy, right = load_kernel(SAMPLE, context), array(3200)
    saxpy[1, 4](array(1600), right, (1.0, 1))
    for out, factors, message in (
        (array(1600, stride=8, dtype="f8"), (1.0, 1), "'out'.*float32, not .*float64"),
        (array(1600, stride=8), (1.0, 1), "C-ordered.*not a 1-d strided"),
        (array(1601), (1.0, 1), "misaligned"),
        (Array(1600, (4,), (4,), np.dtype("f4"), 0, True), (1.0, 1), "read-only"),
        (Array(1600, (4,), (4,), np.dtype("f4"), 1), (1.0, 1), "not on the kernel's device"),
        (np.zeros(4, "f4"), (1.0, 1), "not on the device"),
        (array(1600), (1.0,), "'factors'"),
        (array(1600), (1j, 1), "complex128"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            saxpy[1, 4](out, right, factors)
    with pytest.raises(LaunchError, match="threads per block"):
        saxpy[1, 512](array(1600), right, (1.0, 1))
    assert sum(map(len, context.seen.values())) == 1
    strict = MANIFEST | {"images": [image for image in MANIFEST["images"] if image["facts"]]}
    with pytest.raises(LaunchError, match="overlaps"):
        load_kernel(with_manifest(tmp_path / "strict", strict), context)[1, 4](right, right, (1.0, 1))


def test_files_for_another_gpu_or_a_later_release(context, tmp_path):
    with pytest.raises(KernelFileError, match=r"format 2.*upgrade"):
        load_kernel(with_manifest(tmp_path / "newer", {"format": 2}), context)
    for capability in ((7, 0), (11, 0)):
        context.device.compute_capability = capability
        with pytest.raises(KernelFileError, match=rf"sm_75, sm_80.*which sm_{capability[0]}0 cannot run"):
            load_kernel(SAMPLE, context)


@pytest.mark.parametrize(
    ("saved", "capability", "chosen"),
    [
        ("80 87", (8, 9), "80"),
        ("80 87", (8, 7), "87"),
        ("80 86", (8, 7), None),
        ("87", (8, 9), None),
        ("70 72", (7, 5), "70"),
        ("100 101", (10, 3), "100"),
        ("100", (10, 1), None),
        ("90 90a", (9, 0), "90a"),
        ("100 100a", (10, 3), "100"),
        ("100 100f 100a", (10, 3), "100f"),
        ("120a", (12, 1), None),
    ],
)
def test_a_gpu_gets_the_most_specific_code_that_it_can_run(saved, capability, chosen, context, tmp_path):
    files = dict(zip(saved.split(), (image["file"] for image in MANIFEST["images"]), strict=False))
    images = [{"file": file, "target": f"sm_{name}", "facts": {}} for name, file in files.items()]
    path = with_manifest(tmp_path / "kernel", MANIFEST | {"images": images})
    context.device.compute_capability = capability
    if chosen:
        load_kernel(path, context)
        assert list(context.seen) == [files[chosen]]
    else:
        with pytest.raises(KernelFileError, match=f"sm_{saved.split()[0]}.* cannot run"):
            load_kernel(path, context)


@MANY
@given(st.data())
def test_damaged_bytes_are_refused_or_harmless(tmp_path, data):
    content = bytearray(SAMPLE.read_bytes())
    start = data.draw(st.integers(0, len(content) - 1) | st.integers(len(content) - 800, len(content) - 1))
    content[start : start + data.draw(st.sampled_from([0, 1, 4, 10**6]))] = data.draw(st.binary(max_size=4))
    (path := tmp_path / "damaged").write_bytes(content)
    with contextlib.suppress(KernelFileError):
        assert saved_format.read(path) == saved_format.read(SAMPLE)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@MANY
@given(st.data())
def test_a_malformed_manifest_is_refused_or_can_be_launched(context, array, tmp_path, data):
    manifest = copy.deepcopy(MANIFEST | {"images": MANIFEST["images"][2:4]})
    holder, key = data.draw(st.sampled_from(list(places(manifest))))
    odd = [None, True, -1, 3, 2**70, 1.5, "", "O", "<f8", "array", "out", "sm_80", [], {}, [1, 2], {"a": 1}]
    if (value := data.draw(st.sampled_from([..., *odd]))) is ...:
        del holder[key]
    else:
        holder[key] = value
    try:
        saxpy = load_kernel(with_manifest(tmp_path / "malformed", manifest), context)
    except KernelFileError:
        return
    except KeyError:  # where the driver would say that the cubin has no such function
        assert key == "entry"
        return
    with contextlib.suppress(TypeError, LaunchError):
        saxpy[1, 4](array(1600), array(3200), (0.5, 7))
        packed = struct.pack("6qfi", 1600, 4, 4, 3200, 4, 4, 0.5, 7)
        assert any(packed in launches for launches in context.seen.values())


def test_the_sample_runs_with_no_compiler():
    try:
        cuda_driver.gpus()
    except cuda_driver.CudaSupportError:
        pytest.skip("needs a GPU")
    script = f"""import sys, numpy as np, cuda_driver, cuda_dispatch
saxpy = cuda_dispatch.load_kernel({str(SAMPLE)!r})
(memory := saxpy.context.allocate(32)).write(np.arange(8, dtype="f4"))
out, x = (cuda_dispatch.Array(memory.pointer + at, (4,), (4,), np.dtype("f4"), 0) for at in (0, 16))
for source in (x, x, out):
    saxpy[1, 32](out, source, (2.0, 1))
compilers = {{"numba", "llvmlite", "cuda_codegen"}} & set(sys.modules)
print(np.frombuffer(memory.read(), "f4")[:4].tolist(), compilers)"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True)
        == "[55.0, 70.0, 85.0, 100.0] set()\n"
    )
