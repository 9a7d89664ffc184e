"""Raises at the next synchronisation what a kernel has reported, such as a singular matrix.

A context has one word of host memory for that, from the time that it loads a kernel which may report. A
launch passes nothing, since the word's address is written into the kernel's image before it is loaded.
"""

import importlib
import linecache
import struct
import threading
from collections.abc import Mapping

from cuda_codegen.embedding import REPORT_MARK
from cuda_driver import Context

Raised = Mapping[str, object]  # as a Program describes an exception
_making = threading.Lock()


class _Reports:
    def __init__(self, context: Context) -> None:
        self.exceptions: dict[str, Raised] = {}  # by status
        self.memory = context.allocate(8, "pinned")
        self._status = self.memory.host_view().cast("i")
        self._status[0] = 0

    def __call__(self) -> None:
        if not (status := self._status[0]):
            return
        self._status[0] = 0
        raised = self.exceptions[str(status)]
        module, _, name = str(raised["class"]).partition(":")
        file, line, arguments = str(raised["file"]), raised["line"], raised["args"]
        assert isinstance(line, int) and isinstance(arguments, list)
        where = f'In function "{raised["function"]}", file {file}, line {line}'
        text = linecache.getline(file, line).strip()
        raise getattr(importlib.import_module(module), name)(f"{where}: {arguments[0]}\n    {text}".rstrip())


def with_reports(image: bytes, exceptions: Mapping[str, Raised], context: Context) -> bytes:
    """The image of a kernel with these exceptions, ready to load in this context. It may be PTX."""
    binary, text = struct.pack("<q", REPORT_MARK), b"%d" % REPORT_MARK
    if binary not in image and text not in image:
        return image
    with _making:
        if not isinstance(reports := context._after_wait, _Reports):
            reports = context._after_wait = _Reports(context)
            Context._some_report = True
    reports.exceptions.update(exceptions)
    address = reports.memory.pointer
    # A cubin with line tables holds its PTX too, so the text keeps its length.
    return image.replace(binary, struct.pack("<q", address)).replace(text, (b"%d" % address).ljust(len(text)))
