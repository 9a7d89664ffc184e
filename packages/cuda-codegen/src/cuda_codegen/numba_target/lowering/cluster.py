"""Thread block clusters."""

from typing import Any

from numba.core import types

from cuda_codegen.language import cluster
from cuda_codegen.numba_target.lowering import arrays
from cuda_codegen.numba_target.lowering.emit import BYTES, primitive
from cuda_codegen.numba_target.lowering.indexing import read_register
from cuda_codegen.numba_target.lowering.sync import statement
from cuda_codegen.numba_target.registry import Call, rule


def _register(name: str) -> Call:
    return Call(types.int32, (), lambda context, builder, *_: read_register(builder, name))


rule(cluster.block_rank)(lambda: _register("cluster_ctarank"))
rule(cluster.num_blocks)(lambda: _register("cluster_nctarank"))
rule(cluster.sync)(lambda: statement("clusterbarrier"))


@rule(cluster.map_shared)
def _map_shared(kind: Any, rank: Any) -> Call | None:
    if not (isinstance(kind, types.Array) and isinstance(rank, types.Integer)):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, shape, strides = arrays.parts(builder, kind, args[0])
        mapped = primitive(builder, "cluster_map", BYTES, data, args[1])
        return arrays.make(context, builder, kind, mapped, shape, strides)

    return Call(kind, (kind, types.int32), emit)
