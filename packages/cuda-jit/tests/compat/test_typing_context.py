def test_a_refresh_outside_a_compile_loses_nothing(run_script):
    """Extensions refresh the context when they are imported, while Numba's target is still the CPU."""
    script = """
        from cuda_codegen.numba_target.descriptor import cuda_target

        cuda_target.typing_context.refresh()

        @cuda.jit
        def kernel(x):
            x[0] = x.max()

        x = np.array([1, 7, 3])
        kernel[1, 1](x)
        print(x[0])
    """
    assert run_script(script, CUDA_JIT_FRONTEND="numba") == "7"
