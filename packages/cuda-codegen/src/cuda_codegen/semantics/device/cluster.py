"""Thread block clusters."""

from cuda_codegen.ir.types import PTR
from cuda_codegen.language import cluster
from cuda_codegen.semantics.arrays import Array, as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, convert
from cuda_codegen.semantics.device.threads import read_register
from cuda_codegen.semantics.numbers import INT32, Num
from cuda_codegen.semantics.registry import builtin


@builtin(cluster.block_rank)
def _block_rank(code: Code) -> Num:
    return read_register(code, "cluster_ctarank")


@builtin(cluster.num_blocks)
def _num_blocks(code: Code) -> Num:
    return read_register(code, "cluster_nctarank")


@builtin(cluster.sync)
def _sync(code: Code) -> Datum:
    code.primitive("clusterbarrier")
    return NONE


@builtin(cluster.map_shared)
def _map_shared(code: Code, array: Array, rank: Datum) -> Array | None:
    if as_index(rank) is None:
        return None
    data, *sizes = array.parts()
    mapped = code.primitive("cluster_map", PTR, data, *convert(code, rank, INT32).parts())
    return array.kind.assemble(code, iter([mapped, *sizes]))
