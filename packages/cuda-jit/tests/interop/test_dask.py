import pytest

PROGRAM = """
    import os, pathlib, signal, sys
    import dask.array, distributed

    @cuda.jit
    def affine(out, values):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = 3 * values[i] + 1

    def apply(block, offset, folder):
        out = cuda.device_array_like(block)
        affine[1, 128](out, cuda.to_device(block))
        compiled = "cuda_codegen.pipeline.passes" in sys.modules
        with open(folder / f"{os.getpid()}.log", "a") as log:
            print(*map(id, affine.overloads.values()), compiled, file=log)
        if block[0] == 600 and not (folder / "killed").exists():
            (folder / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return out.copy_to_host() + offset[0]

    if __name__ == "__main__":
        folder, offset = pathlib.Path(__file__).parent, cuda.to_device(np.array([5.0]))
        options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
        with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
            first = set(client.run(os.getpid).values())
            values = dask.array.arange(1200.0, chunks=100)
            result = values.map_blocks(lambda block: apply(block, offset, folder), meta=np.empty(0)).compute()
            assert np.array_equal(result, 3 * np.arange(1200.0) + 6)
            client.wait_for_workers(2, timeout=100)
            ((address, pid),) = (item for item in client.run(os.getpid).items() if item[1] not in first)
            client.submit(apply, np.zeros(100), offset, folder, workers=[address]).result()
            print(pid)
"""


def test_map_blocks_survives_a_killed_worker(run_script, tmp_path):
    pytest.importorskip("distributed")
    replacement = run_script(PROGRAM, CUDA_JIT_CACHE_DIR=str(tmp_path / "cache"), CUDA_JIT_RESPECIALIZE="0")
    logs = {
        log.stem: [line.split() for line in log.read_text().splitlines()] for log in tmp_path.glob("*.log")
    }
    assert logs[(tmp_path / "killed").read_text()]
    assert sum(map(len, logs.values())) >= 14
    for tasks in logs.values():
        assert len({kernel for kernel, _ in tasks}) == 1  # all of a worker's tasks share one compiled kernel
    assert any(tasks[0][1] == "True" for tasks in logs.values())
    assert logs[replacement][-1][1] == "False"  # it read the cache
