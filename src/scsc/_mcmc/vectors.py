"""Short SIMD vectors for kernels, where loops are too short for numba to vectorise.

They are LLVM's generic vectors, so they run on any processor. Arrays must be C-contiguous;
indices count elements from the array's start and are not checked.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

_CACHE_LINE = 64
# Callers leave out an intrinsic's first argument, which its annotations do not tell mypy.
intrinsic: Any = extending.intrinsic


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> NDArray:
    """An array that starts on a cache line, so that no vector straddles two."""
    n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype).reshape(shape)


class Vector(types.Type):
    """``width`` floats that support ``+`` with a vector and ``*`` with a number."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """``array.flat[index : index + width]``, for a constant ``width``."""
    vector = Vector(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index, width), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector at ``array.flat[index]``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.none(array, index, vector), generate


@intrinsic
def add_to(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Add the vector to the values at ``array.flat[index]``, in the array's precision."""
    wide = Vector(array.dtype, vector.width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, wide)
        term = builder.fpext(args[2], context.get_value_type(wide))
        builder.store(builder.fadd(builder.load(address, align=1), term), address, align=1)

    return types.none(array, index, vector), generate


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """``vector[index]``."""
    return vector.dtype(vector, index), lambda _, builder, __, args: builder.extract_element(*args)


@type_callable(operator.add)
def _type_add(_: Any) -> Any:
    return lambda first, second: first if isinstance(first, Vector) and first == second else None


@lower_builtin(operator.add, Vector, Vector)
def _add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.fadd(*args, flags=["contract"])


@type_callable(operator.mul)
def _type_scale(_: Any) -> Any:
    return lambda vector, factor: vector if isinstance(vector, Vector) else None


@lower_builtin(operator.mul, Vector, types.Float)
def _scale(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = signature.return_type
    factor = context.cast(builder, args[1], signature.args[1], vector.dtype)
    empty = ir.Constant(args[0].type, None)
    first = builder.insert_element(empty, factor, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), vector.width), None)
    return builder.fmul(
        args[0], builder.shuffle_vector(first, empty, everywhere), flags=["contract"]
    )
