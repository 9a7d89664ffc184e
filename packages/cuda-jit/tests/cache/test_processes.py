"""What only a new process shows: its imports, Numba's global state, and our own files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cuda_codegen
from cuda_codegen import Source, usual_facts
from cuda_codegen.backends.gpu import toolkit
from cuda_codegen.source import signatures as plain_signatures
from cuda_jit import cuda
from cuda_jit.arguments import signatures
from cuda_jit.cache import environment
from cuda_jit.cache.entries import MAX_STORED_HOT
from cuda_jit.cache.findings import Findings
from cuda_jit.variants.compiling import Compilation

STORED = "miss, compiled and stored"
ARRAY = ("array", np.dtype(np.float64), 1, "C", False, True)
REPORT = """
out = cuda.to_device(np.full(1, 4.0))
kernel[1, 1](out)
note = kernel.explain().partition("disk cache: ")[2].splitlines()[0]
print(json.dumps([out.copy_to_host()[0], note, "numba" in sys.modules]))
"""
ROOT = "@cuda.jit\ndef kernel(out):\n    out[0] = math.sqrt(out[0])\n"


@pytest.mark.parametrize("decorator", ["cuda.jit", "cuda.jit('void( float64[ ::1 ] )')"])
def test_a_hit_imports_no_numba(script, run, decorator):
    # With a branch and no source, it is compiled by Numba.
    without_source = ROOT.replace("cuda.jit", decorator) + "    if out[0] < 0: out[0] = 0\n"
    command = script(f"exec({without_source!r})" + REPORT)
    assert [run(command), run(command)] == [[2, STORED, True], [2, "hit", False]]


def test_a_hit_for_a_gpu_loads_no_compiler_at_all(script, run):
    command = script("""
        from cuda_codegen import Source, usual_facts
        from cuda_jit.variants.compiling import Compilation

        def kernel(out):
            out[cuda.grid(1)] = math.exp(out[0])

        compilation = Compilation(Source(kernel), (("array", np.dtype("f8"), 1, "C", False, True),), True)
        image = compilation.artifact("sm_90", usual_facts(compilation.program)).image
        loaded = [name for name in ("numba", "llvmlite", "cuda.pathfinder") if name in sys.modules]
        if sys.platform == "win32":
            import ctypes
            has_libnvvm = ctypes.windll.kernel32.GetModuleHandleW("nvvm64_40_0.dll")
        else:
            has_libnvvm = "libnvvm" in open("/proc/self/maps").read()
        if has_libnvvm:
            loaded.append("libNVVM")
        print(json.dumps([image.hex(), loaded]))
    """)
    (image, loaded), second = run(command), run(command)
    assert bytes.fromhex(image).startswith(b"\x7fELF") and "libNVVM" in loaded
    assert second == [image, []]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_lazy_imports_are_captured_by_value(script, run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "relay.py").write_text("lazy from sizes import WIDTH\n")
    imports = "lazy import relay\nlazy from sizes import WIDTH\n"
    command = script(imports + ROOT.replace("math.sqrt(out[0])", "10 * WIDTH + relay.WIDTH") + REPORT)
    for width, note in [(3, STORED), (3, "hit"), (4, STORED)]:
        (tmp_path / "sizes.py").write_text(f"WIDTH = {width}\n")
        assert run(command)[:2] == [11 * width, note]


def test_processes_share_a_folder(script, run):
    command = script(ROOT + REPORT)
    children = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [json.loads(child.communicate(timeout=120)[0])[0] for child in children] == [2, 2, 2]
    assert run(command) == [2, "hit", False]


EXTENSIONS = {
    "overload": "extending.overload(len)(lambda x: None)",
    "method": "extending.overload_method(types.Array, 'size')(lambda x: None)",
    "type_callable": "extending.type_callable(math.sqrt)(lambda context: lambda x: None)",
    "lowering": "extending.lower_builtin(abs, types.float64)(lambda *args: None)",
    "cast": "extending.lower_cast(types.Integer, types.Float)(lambda *args: None)",
    "typeof": "extending.typeof_impl.register(enum.IntFlag)(lambda value, context: None)",
}


@pytest.mark.parametrize("extension", EXTENSIONS.values(), ids=EXTENSIONS)
def test_an_extension_of_something_known_is_found(script, run, extension):
    command = script(f"""
        from numba import extending, types
        from cuda_jit.cache import describe, extensions

        extensions.require_none()
        {extension}
        try:
            extensions.require_none()
        except describe.Uncertain as reason:
            print(json.dumps(str(reason)))
    """)
    assert run(command).startswith("__main__ extends Numba")


def test_only_extensions_that_could_matter_stop_hits(script, run):
    command = script(f"""
from numba import extending, njit, types

class Interval(types.Type): pass
extending.overload_attribute(Interval, "width")(lambda x: None)
extending.lower_builtin(abs, Interval)(lambda *args: None)
extending.register_jitable(lambda: 1)
if sys.argv[1] == "cpu":
    njit(lambda x: x.sum())(np.ones(1))
if sys.argv[1] == "override":
    extending.lower_builtin(max, types.float64, types.float64)(lambda c, b, s, args: args[1])
{ROOT}{REPORT}""")
    assert run(command, "plain")[1] == STORED
    assert run(command, "cpu")[1] == "hit"
    assert run(command, "override")[1].startswith("not cached: __main__ extends Numba")


def test_numbas_settings_count_and_its_warnings_are_repeated(script, run, monkeypatch):
    command = script("""
        import warnings
        if sys.argv[1:]:
            import numba
            numba.config.ALWAYS_WARN_UNINIT_VAR = 1

        @cuda.jit
        def kernel(out):
            if out[0] == 0:
                x = 1
            out[0] = x

        out = cuda.to_device(np.zeros(1))
        with warnings.catch_warnings(record=True) as caught:
            kernel[1, 1](out)
        given = [[each.category.__name__, str(each.message)] for each in caught]
        print(json.dumps([given, "disk cache: hit" in kernel.explain(), "numba" in sys.modules]))
    """)
    assert run(command) == [[], False, False]
    given, hit, _ = run(command, "assign")
    assert not hit and given[0][0] == "NumbaWarning" and "uninitialized variable x" in given[0][1]
    monkeypatch.setenv("NUMBA_ALWAYS_WARN_UNINIT_VAR", "1")
    assert run(command) == [given, True, False]


def test_our_own_code_and_installed_packages_count(script, run, tmp_path, monkeypatch):
    site = tmp_path / "site"
    shutil.copytree(Path(cuda_codegen.__file__).parent, site / "cuda_codegen")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), *sys.path]))
    command = script("from cuda_jit.cache import environment\nprint(json.dumps(environment.installation()))")
    digests = [run(command)]
    assert digests == [environment.installation()]
    with (site / "cuda_codegen/semantics/arrays.py").open("a") as file:
        file.write("# edited\n")
    digests.append(run(command))
    (site / "nvidia_nvvm-13.0.dist-info").mkdir()
    assert len({*digests, run(command)}) == 3


def _compilation():
    def kernel(out):
        out[cuda.grid(1)] = out.size

    return Compilation(Source(kernel), (ARRAY,), cache=True)


def test_the_target_the_facts_and_nvidias_tools_count(monkeypatch, tmp_path, capsys):
    tool = tmp_path / "ptxas"
    tool.write_text("1")
    monkeypatch.setitem(toolkit.found, str(tool), toolkit.stamp(str(tool)))
    monkeypatch.setenv("CUDA_JIT_LOG", "1")
    usual = usual_facts(_compilation().program)

    def is_hit(target, facts):
        manifest = _compilation().artifact(target, facts).manifest
        assert (manifest["target"], manifest["facts"].keys()) == (target, facts.keys())
        return f"{target}: hit" in capsys.readouterr().err

    variants = [("sm_90", usual), ("sm_80", usual), ("sm_90", {}), ("host", usual)]
    assert [is_hit(*variant) for variant in variants * 2] == [False] * 4 + [True] * 4
    tool.write_text("22")
    assert [is_hit("sm_90", usual), is_hit("host", usual)] == [False, True]


def test_the_latest_hot_variants_are_kept():
    first, sizes = _compilation(), [*range(1, MAX_STORED_HOT + 2), 3]
    for size in sizes:
        first.store_findings("sm_90", "H100", Findings({"out.shape.0": (size, size)}, 0))
    stored = _compilation().history("sm_90", "H100").findings
    assert [findings.facts["out.shape.0"][0] for findings in stored] == [
        3,
        *range(MAX_STORED_HOT + 1, 3, -1),
        2,
    ]
    assert not _compilation().history("sm_80", "H100").findings
    assert not _compilation().history("sm_90", "H200").findings


def test_a_second_run_starts_with_the_hot_variant(load, launch, monkeypatch):
    text = "@cuda.jit\ndef kernel(out):\n    out[0] = out.size"
    with monkeypatch.context() as patch:
        patch.setenv("CUDA_JIT_RESPECIALIZE", "always")
        launch(load(text)["kernel"], size=3)
    kernel = load(text)["kernel"]
    assert launch(kernel, size=3) == ([3, 0, 0], "hit")
    assert "hot variant" in kernel.explain()
    assert launch(kernel, size=2)[0] == [2, 0]


def test_signatures_read_without_numba_mean_the_same():
    axes = ["", "[:]", "[::1]", "[:, :]", "[:, ::1]", "[::1, :]", "[:,:,::1]"]
    texts = [f"void({name}{each}, i4)" for name in plain_signatures._DTYPES for each in axes]
    for text in [*texts, "()", "(f4[:],)", " none ( i8 ,\r\n f4[:] ) ", "(int32[:])", "int32[:], int32"]:
        assert signatures.of_kernel(text) == signatures.from_numba(signatures.parse(text)[0]), text
    for text in ("int32(int32)", "void(float33)", "void(f4 f4)", "void(f4[:]f4)"):
        with pytest.raises(TypeError):
            signatures.of_kernel(text)
