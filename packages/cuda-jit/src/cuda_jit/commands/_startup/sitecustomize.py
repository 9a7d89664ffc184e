"""`cuda-jit run` puts this folder on PYTHONPATH, so that each Python it starts installs the drop-in."""

import importlib.util
import os
import sys

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]

if importlib.util.find_spec("cuda_jit"):  # a child may be the Python of another environment
    from cuda_jit.compat import install

    install()

# This file hides any other of its name, such as Debian's or a coverage tool's.
_this = sys.modules.pop(__name__)
try:
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
finally:
    sys.modules.setdefault(__name__, _this)
