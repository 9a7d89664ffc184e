"""Which of NVIDIA's tools are chosen, and which architectures they are asked for."""

import json
import re
import site
import sys
import zipfile

import pytest

import cuda_codegen
from cuda_codegen import CUSource, PTXSource, ToolchainError, architecture, compile, compile_ptx
from cuda_codegen.backends.gpu import linker, nvvm, ptxas, toolkit

LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
if sys.platform == "win32":
    LIBRARY, IN_TOOLKIT, PTXAS = "bin/x86_64/nvvm64_40_0.dll", "nvvm/bin/nvvm64_40_0.dll", "bin/ptxas.exe"
else:
    LIBRARY, IN_TOOLKIT, PTXAS = "lib/libnvvm.so.4", "nvvm/lib64/libnvvm.so", "bin/ptxas"


def nothing():
    pass


@pytest.mark.parametrize(
    ("files", "wheels", "is_chosen"),
    [
        ([LIBRARY, LIBDEVICE], [], False),
        ([PTXAS], [], False),
        ([LIBRARY, LIBDEVICE, PTXAS], ["nvidia_nvvm-13.10.1", "nvidia_cuda_nvcc-13.2.51"], False),
        ([LIBRARY, LIBDEVICE, PTXAS], ["nvidia_nvvm-13.2.78", "nvidia_cuda_nvcc-13.2.51"], True),
    ],
)
def test_a_newer_release_is_chosen_only_when_it_is_whole(files, wheels, is_chosen, tmp_path, monkeypatch):
    usual, root = toolkit._root(), tmp_path / "nvidia" / "cu13"
    for path in (root / file for file in files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for wheel in wheels:
        (tmp_path / f"{wheel}.dist-info").mkdir()
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert toolkit._root.__wrapped__() == (str(root) if is_chosen else usual)


def test_a_toolkit_serves_where_no_wheel_does(tmp_path, monkeypatch):
    for file in (IN_TOOLKIT, LIBDEVICE, PTXAS):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    monkeypatch.setattr(sys, "path", [])
    monkeypatch.setattr(site, "getsitepackages", list)
    for name in ("CONDA_PREFIX", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert toolkit._root.__wrapped__() == str(tmp_path)


def test_a_ptxas_that_is_older_than_libnvvm_is_named():
    ptx = re.sub(r"\.version \S+", ".version 99.1", compile_ptx(nothing, ())[0])
    with pytest.raises(ToolchainError, match=r"ptxas(\.exe)? is from an older release"):
        ptxas.assemble(ptx, "sm_75", vars(cuda_codegen.Options()))


def test_the_compiler_knows_what_ptxas_lists():
    listed = {
        name for name in re.findall(r"'(sm_\w+)'", toolkit.ask_ptxas("--help")) if nvvm.number_of(name) >= 70
    }
    candidates = [f"sm_{number}{letter}" for number in range(70, 140) for letter in ("", "a", "f")]
    assert set(filter(nvvm.knows, candidates)) == listed
    assert f"release {nvvm.release()}," in toolkit.ask_ptxas("--version")


def test_an_unknown_architecture_gets_older_ptx_and_no_cubin():
    assert ".target sm_90\n" in compile_ptx(nothing, (), cc=(9, 7))[0]
    for device in (True, False):
        with pytest.raises(ToolchainError, match="cannot make machine code for sm_97"):
            compile(nothing, (), device=device, abi="numba", cc=(9, 7), output="cubin")
    with pytest.raises(ToolchainError, match="does not know sm_80a"):
        compile_ptx(nothing, (), cc="sm_80a")
    with pytest.raises(ToolchainError, match=r"too old: the oldest architecture is sm_7[05]"):
        compile_ptx(nothing, (), cc=(6, 1))


@pytest.mark.parametrize(
    "given", [(9, 0, "a"), [9, 0, "A"], "sm_90a", " SM90A ", "9.0a", "compute_90a", "9.0 a"]
)
def test_spellings_of_an_architecture_with_a_letter(given):
    assert architecture(given) == "sm_90a"


def test_code_for_one_gpu_may_use_its_own_instructions(tmp_path):
    fence = cuda_codegen.inline_ptx("wgmma.fence.sync.aligned;", "void()")

    def kernel():
        fence()

    assert architecture((9, 0, "")) == "sm_90"
    assert ".target sm_100f, debug" in compile_ptx(nothing, (), cc=(10, 0, "f"), debug=True, opt=False)[0]
    with pytest.raises(cuda_codegen.LinkerError, match="wgmma"):
        cuda_codegen.save_kernel(tmp_path / "kernel", kernel, "void()", (9, 0))
    for function, cc, saved in (kernel, (9, 0, "a"), {"sm_90a"}), (nothing, "9.0a, 8.0", {"sm_80", "sm_90a"}):
        cuda_codegen.save_kernel(tmp_path / "kernel", function, "void()", cc)
        manifest = json.loads(zipfile.Path(tmp_path / "kernel", "manifest.json").read_text())
        assert {image["target"] for image in manifest["images"]} == saved


@pytest.mark.parametrize(("cc", "limits"), [(80, []), (90, ["4"]), (120, ["4"])])
def test_launch_bounds_limit_a_cluster_where_there_are_clusters(cc, limits):
    program = cuda_codegen.Source(nothing, cuda_codegen.Options(launch_bounds=(64, 1, 4))).lower_kernel(())
    launched = cuda_codegen.ptx_text(program, architecture(cc), {})
    for ptx in launched, compile_ptx(nothing, (), cc=cc, launch_bounds=(64, 1, 4))[0]:
        assert re.findall(r"\.maxclusterrank (\d+)", ptx) == limits


def test_a_lambda_has_a_symbol_with_the_c_abi():
    assert re.search(r"\.visible \.func .* lambda\(", compile(lambda x: x + 1, "int32(int32)")[0])


def test_an_old_linker_is_named_as_the_cause(needs, monkeypatch):
    needs("nvJitLink", "NVRTC")
    ptx = compile_ptx(nothing, ())[0]
    from_the_future = re.sub(r"(release|\.version) [\d.]+", r"\1 99.1", ptx)
    with pytest.raises(ToolchainError, match=r"nvJitLink .* is too old .*'nvidia-nvjitlink>=99\.1'"):
        cuda_codegen.link([PTXSource(from_the_future)])
    with pytest.raises(cuda_codegen.LinkerError):
        cuda_codegen.link([PTXSource(ptx + "nonsense")])
    monkeypatch.setattr(linker, "_release", lambda: toolkit.Release(12, 4))
    with pytest.raises(ToolchainError, match=r"nvJitLink \(12\.4\) is too old"):
        cuda_codegen.link([CUSource("extern __device__ void f(); __global__ void k() { f(); }")])
