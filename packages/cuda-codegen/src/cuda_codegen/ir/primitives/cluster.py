"""A cluster's registers, its barrier, and the addresses of its other blocks' shared memory."""

from typing import NoReturn

from cuda_codegen.errors import HostCodeError
from cuda_codegen.ir.primitives.table import FAMILIES, PREFIX, Declaration, Effect, Family

FIRST_ARCHITECTURE = 90
_NEEDS = "cuda.cluster needs a GPU of compute capability 9.0 or later"


def check_target(code: str, target: str) -> None:
    """Refuses a kernel that uses clusters, if the architecture `target` has none."""
    if f"{PREFIX}cluster" in code and int("".join(filter(str.isdigit, target))) < FIRST_ARCHITECTURE:
        raise NotImplementedError(f"{_NEEDS}, and the target is {target}")


def _on_host(*_: object) -> NoReturn:
    raise HostCodeError(f"{_NEEDS}; the CPU device has no clusters")


def _on_gpu(_: Declaration, *name: str) -> str:
    if name == ("map",):
        call = 'call i8* asm sideeffect "mapa.u64 $0, $1, $2;", "=l,l,r"(i8* %a, i32 %b)'
        return f"%r = {call}\nret i8* %r"
    register = f"{'_'.join(name[:-1])}.{name[-1]}" if name[-1] in ("x", "y", "z") else "_".join(name)
    return f'%r = call i32 asm "mov.u32 $0, %{register};", "=r"() readnone\nret i32 %r'


def _barrier_on_gpu(_: Declaration) -> str:
    text = "barrier.cluster.arrive; barrier.cluster.wait;"  # which release and acquire
    return f'call void asm sideeffect "{text}", "~{{memory}}"() convergent\nret void'


FAMILIES.update(
    # As fences, these keep the optimiser from taking a block to be independent of its neighbours.
    cluster=Family(Effect.FENCE, _on_gpu, _on_host),
    clusterbarrier=Family(Effect.WAIT, _barrier_on_gpu, _on_host, _on_host),
)
