"""The C structures of jobs.h, which explains their fields."""

from ctypes import POINTER, Structure, c_float, c_int64, c_void_p
from typing import Any


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class _Job(Structure):
    """Fields are given by name. With no slots, a misspelt one is an error, where ctypes would ignore it."""

    __slots__ = ()

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)


class Packing(_Job):
    __slots__ = ()
    _fields_ = (
        ("weights", c_void_p),
        *_fields(c_int64, "columns width taps"),
        ("sources", c_void_p),
        ("bf16", c_int64),
    )


class Product(_Job):
    __slots__ = ()
    _fields_ = (
        ("weights", c_void_p),
        *_fields(c_int64, "columns width taps dilation"),
        *_fields(c_void_p, "history x"),
        ("rows", c_int64),
        *_fields(c_void_p, "norm_gain norm_shift alpha inverse_alpha bias"),
        ("swiglu", c_int64),
        ("gain", c_void_p),
        ("add", c_int64),
        ("out", c_void_p),
        ("out_width", c_int64),
        ("eps", c_float),
        ("transforms", c_void_p),
    )


class Strided(_Job):
    __slots__ = ()
    _fields_ = (("data", c_void_p), ("stride", c_int64))


class KeyValues(_Job):
    __slots__ = ()
    _fields_ = (*_fields(Strided, "keys values"), ("rows", c_int64))


class Attention(_Job):
    __slots__ = ()
    _fields_ = (
        *_fields(Strided, "queries gate out"),
        *_fields(c_int64, "rows heads head_size"),
        ("parts", POINTER(KeyValues)),
        *_fields(c_int64, "part_count window"),
    )


class Heads(_Job):
    __slots__ = ()
    _fields_ = (
        ("x", Strided),
        *_fields(c_int64, "rows heads head_size"),
        *_fields(c_void_p, "gain rope"),
        *_fields(c_int64, "positions rotated_heads"),
        ("eps", c_float),
    )


STRUCTURES = (Packing, Product, Strided, KeyValues, Attention, Heads)  # in the order of echo_size in kernels.cpp
