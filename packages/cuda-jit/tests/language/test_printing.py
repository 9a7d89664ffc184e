"""`print` shows six decimals, unless they would hide a small number."""


def test_small_numbers_keep_their_digits(run_script):
    printed = run_script("""
        @cuda.jit
        def kernel(x, half, z):
            for value in x:
                print(value)
            print("100%f é", x[0], (x[5], True), np.float32(x[5]), 7, x[1])
            print(half, z)

        x = np.array([1.5, 0.0, -0.0, 0.0012345, 1e-5, 3e-9, -1.2345e-5, 5e-324, np.inf, 1e15])
        kernel[1, 1](x, np.float16(6e-8), complex(2, -4e-12))
        cuda.synchronize()
    """)
    assert printed.splitlines() == [
        *("1.500000", "0.000000", "-0.000000", f"{0.0012345:f}", "0.000010"),
        *("3.000000e-09", "-1.234500e-05", "4.940656e-324", "inf", "1000000000000000.000000"),
        "100%f é 1.500000 (3.000000e-09, True) 3.000000e-09 7 0.000000",
        "5.960464e-08 (2.000000-4.000000e-12j)",
    ]


def test_each_thread_has_its_own_format(run_script):
    printed = run_script("""
        @cuda.jit
        def kernel(x):
            i = cuda.grid(1)
            print(i, x[i], x[63 - i])

        kernel[1, 64](10.0 ** -np.arange(64))
        cuda.synchronize()
    """)
    shown = [f"{10.0**-i:{'f' if i <= 6 else 'e'}}" for i in range(64)]
    assert sorted(printed.splitlines()) == sorted(f"{i} {shown[i]} {shown[63 - i]}" for i in range(64))


def test_an_unsigned_difference_has_its_sign(run_script):
    printed = run_script("""
        @cuda.jit
        def kernel(x):
            print(x[0] - 1, x[1] - 1, np.uint8(3) - np.uint8(10))

        kernel[1, 1](np.array([0, 2**63 + 1], np.uint64))
        cuda.synchronize()
    """)
    assert printed == "-1 9223372036854775808 -7"
