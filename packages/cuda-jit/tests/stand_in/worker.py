"""The process that has the stand-in driver. It runs the tests that conftest.py sends."""

import contextlib
import ctypes
import importlib
import sys
import traceback
import types

from cuda_jit import cuda

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    from multiprocessing.connection import Connection


@cuda.jit
def bump(values):
    values[cuda.grid(1)] += 1


class Driver:
    """Asks the stand-in about launches and copies, each of which has a number."""

    bump = bump

    def __init__(self):
        self.library = library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        self.last = library.stand_in_last
        self.precedes = library.stand_in_precedes
        self.is_done = library.stand_in_is_done

    def side_stream(self):
        """A stream that the legacy stream is not ordered with."""
        return cuda.current_context().create_stream(non_blocking=True)

    def work_on(self, stream=0):
        """Queues a launch that shares no array with any other, and gives its number."""
        bump[1, 1, stream](cuda.device_array(1))
        return self.last()

    def exported(self, array, stream):
        """The array as another library would offer it."""
        interface = array.__cuda_array_interface__ | {"stream": int(stream) or 1}
        return types.SimpleNamespace(owner=array, __cuda_array_interface__=interface)

    @contextlib.contextmanager
    def capture(self, stream):
        """As another library's graph does."""
        handle = ctypes.c_void_p(int(stream))
        self.library.cuStreamBeginCapture(handle)
        try:
            yield
        finally:
            self.library.cuStreamEndCapture(handle, ctypes.byref(ctypes.c_void_p()))

    @contextlib.contextmanager
    def cupy_on(self, stream):
        """Gives the class of the arrays of an imitation of CuPy, whose current stream is `stream`."""

        class Array:
            def __init__(self, array):
                self.owner, self.shape, self.strides, self.dtype = (
                    array,
                    array.shape,
                    array.strides,
                    array.dtype,
                )
                self.data = types.SimpleNamespace(ptr=array.pointer, device_id=array.device_id)

        current = types.SimpleNamespace(ptr=int(stream))
        cupy = types.SimpleNamespace(
            ndarray=Array, cuda=types.SimpleNamespace(get_current_stream=lambda: current)
        )
        sys.modules["cupy"] = cupy
        try:
            yield Array
        finally:
            del sys.modules["cupy"]


def serve(connection):
    driver = Driver()
    while True:
        module, name, arguments = connection.recv()
        try:
            cuda.select_device(0)
            getattr(importlib.import_module(module), name)(driver=driver, **arguments)
        except BaseException:  # pytest's own failures are not Exceptions
            connection.send(traceback.format_exc())
        else:
            connection.send(None)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
