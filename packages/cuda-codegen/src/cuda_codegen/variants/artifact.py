"""A compiled kernel: image bytes, and a manifest that says how to launch them."""

from typing import Any, NamedTuple

FORMAT_VERSION = 1
HOST = "host"  # the target of the CPU device; a GPU's is a name such as "sm_90"


class Artifact(NamedTuple):
    """One variant of a kernel, for one target."""

    image: bytes
    manifest: dict[str, Any]  # what JSON can hold; docs/artifacts.md lists the keys
