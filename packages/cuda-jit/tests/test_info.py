import importlib.metadata

import pytest

import cuda_driver
from cuda_codegen import ToolchainError
from cuda_codegen.backends.gpu import toolkit
from cuda_jit import cli, cuda


def test_a_working_set_up(capsys):
    assert cli.main(["info"]) == 0
    report = capsys.readouterr().out
    for expected in ("cuda-dispatch 0.", "nvvm", "libdevice.10.bc", "Folder:"):
        assert expected in report
    assert report.endswith(f"right, on {cuda.get_current_device().name}\n")


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize(
    ("owner", "name", "broken", "remedy", "status"),
    [
        (
            cuda_driver,
            "driver_version",
            raising(cuda_driver.NoGpuError("none")),
            "install NVIDIA's driver",
            0,
        ),
        (cuda_driver, "driver_version", raising(cuda_driver.CudaSupportError("bad")), "Reinstall", 1),
        (cuda_driver, "driver_version", lambda: (11, 8), "update it to release 525", 1),
        (importlib.metadata, "version", lambda name: "0.99.0", "pip install 'numba==0.68.*'", 1),
    ],
)
def test_each_broken_set_up_names_its_remedy(owner, name, broken, remedy, status, monkeypatch, capsys):
    cuda.get_current_device()
    monkeypatch.setattr(owner, name, broken)
    assert cli.main(["info"]) == status
    assert remedy in capsys.readouterr().out


def test_missing_libnvvm_names_its_remedy(monkeypatch, capsys):
    from cuda import pathfinder

    def not_found(name):
        raise pathfinder.DynamicLibNotFoundError(name)

    monkeypatch.setattr(pathfinder, "load_nvidia_dynamic_lib", not_found)
    monkeypatch.setattr(toolkit, "_root", lambda: None)
    monkeypatch.setattr(toolkit, "libnvvm", toolkit.libnvvm.__wrapped__)
    with pytest.raises(ToolchainError):
        toolkit.libnvvm()
    assert cli.main(["info"]) == 1
    assert "install nvidia-cuda-nvcc-cu12" in capsys.readouterr().out
