"""Vector types, `float32x4` and so on: up to four numbers, named `x`, `y`, `z` and `w`."""

from cuda_codegen.language._stub import TypeName

_C_NAMES = {
    **{
        f"{u}int{bits}": [f"{u}{c}"]
        for u in ("", "u")
        for bits, c in ((8, "char"), (16, "short"), (32, "int"))
    },
    **{f"{u}int64": [f"{u}long", f"{u}longlong"] for u in ("", "u")},
    "float32": ["float"],
    "float64": ["double"],
}


class Vector(TypeName):
    """A vector type. Call it with numbers and vectors that have `count` components in all."""

    def __init__(self, element: str, count: int) -> None:
        super().__init__(f"{element}x{count}")
        self.element, self.count = element, count
        self.aliases = [f"{name}{count}" for name in _C_NAMES[element]]


VECTORS = {vector.name: vector for vector in (Vector(e, count) for e in _C_NAMES for count in (1, 2, 3, 4))}


def _sizes(element: str) -> list[Vector]:
    return [vector for vector in VECTORS.values() if vector.element == element]


# Spelled out, so that editors and type checkers see them.
int8x1, int8x2, int8x3, int8x4 = _sizes("int8")
char1, char2, char3, char4 = _sizes("int8")
int16x1, int16x2, int16x3, int16x4 = _sizes("int16")
short1, short2, short3, short4 = _sizes("int16")
int32x1, int32x2, int32x3, int32x4 = _sizes("int32")
int1, int2, int3, int4 = _sizes("int32")
uint8x1, uint8x2, uint8x3, uint8x4 = _sizes("uint8")
uchar1, uchar2, uchar3, uchar4 = _sizes("uint8")
uint16x1, uint16x2, uint16x3, uint16x4 = _sizes("uint16")
ushort1, ushort2, ushort3, ushort4 = _sizes("uint16")
uint32x1, uint32x2, uint32x3, uint32x4 = _sizes("uint32")
uint1, uint2, uint3, uint4 = _sizes("uint32")
int64x1, int64x2, int64x3, int64x4 = _sizes("int64")
long1, long2, long3, long4 = _sizes("int64")
longlong1, longlong2, longlong3, longlong4 = _sizes("int64")
uint64x1, uint64x2, uint64x3, uint64x4 = _sizes("uint64")
ulong1, ulong2, ulong3, ulong4 = _sizes("uint64")
ulonglong1, ulonglong2, ulonglong3, ulonglong4 = _sizes("uint64")
float32x1, float32x2, float32x3, float32x4 = _sizes("float32")
float1, float2, float3, float4 = _sizes("float32")
float64x1, float64x2, float64x3, float64x4 = _sizes("float64")
double1, double2, double3, double4 = _sizes("float64")

__all__ = [
    "char1",
    "char2",
    "char3",
    "char4",
    "double1",
    "double2",
    "double3",
    "double4",
    "float1",
    "float2",
    "float3",
    "float4",
    "float32x1",
    "float32x2",
    "float32x3",
    "float32x4",
    "float64x1",
    "float64x2",
    "float64x3",
    "float64x4",
    "int1",
    "int2",
    "int3",
    "int4",
    "int8x1",
    "int8x2",
    "int8x3",
    "int8x4",
    "int16x1",
    "int16x2",
    "int16x3",
    "int16x4",
    "int32x1",
    "int32x2",
    "int32x3",
    "int32x4",
    "int64x1",
    "int64x2",
    "int64x3",
    "int64x4",
    "long1",
    "long2",
    "long3",
    "long4",
    "longlong1",
    "longlong2",
    "longlong3",
    "longlong4",
    "short1",
    "short2",
    "short3",
    "short4",
    "uchar1",
    "uchar2",
    "uchar3",
    "uchar4",
    "uint1",
    "uint2",
    "uint3",
    "uint4",
    "uint8x1",
    "uint8x2",
    "uint8x3",
    "uint8x4",
    "uint16x1",
    "uint16x2",
    "uint16x3",
    "uint16x4",
    "uint32x1",
    "uint32x2",
    "uint32x3",
    "uint32x4",
    "uint64x1",
    "uint64x2",
    "uint64x3",
    "uint64x4",
    "ulong1",
    "ulong2",
    "ulong3",
    "ulong4",
    "ulonglong1",
    "ulonglong2",
    "ulonglong3",
    "ulonglong4",
    "ushort1",
    "ushort2",
    "ushort3",
    "ushort4",
]  # fmt: skip
