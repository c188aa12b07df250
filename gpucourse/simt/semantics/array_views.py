"""Other views of an array or a record. An array is `(address, shape, strides)`, so none of this touches memory."""

import math

import numpy as np

from gpucourse.simt.ir.types import Value
from gpucourse.simt.machine.addressing import as_address

Sizes = tuple[Value, ...]
ONE = np.int64(1)
ANY_INDEX_FITS = np.int64(2**40)  # as the size of an axis


def length(array: Value) -> Value:
    _, shape, _ = array
    return shape[0]


def size(array: Value) -> Value:
    _, shape, _ = array
    return math.prod(shape, start=ONE)


def size_in_bytes(itemsize: int, array: Value) -> Value:
    return size(array) * itemsize


def same(array: Value) -> Value:
    return array


def transpose(array: Value) -> Value:
    address, shape, strides = array
    return address, shape[::-1], strides[::-1]


def broadcast(array: Value) -> Value:
    """Along an axis of one element, every index is right and none moves."""
    address, shape, strides = array
    new_shape = tuple(np.where(count == 1, ANY_INDEX_FITS, count)[()] for count in shape)
    new_strides = tuple(np.where(count == 1, 0, stride)[()] for count, stride in zip(shape, strides, strict=True))
    return address, new_shape, new_strides


def insert_axes(is_new: tuple[bool, ...], array: Value) -> Value:
    address, shape, strides = array
    new_shape, new_strides = list(shape), list(strides)
    for axis, new in enumerate(is_new):
        if new:
            new_shape.insert(axis, ONE)
            new_strides.insert(axis, np.int64(0))
    return address, tuple(new_shape), tuple(new_strides)


def _dense_strides(shape: Sizes, itemsize: int) -> Sizes:
    return tuple(math.prod(shape[axis + 1 :], start=np.int64(itemsize)) for axis in range(len(shape)))


def _is_dense(itemsize: int, shape: Sizes, strides: Sizes) -> Value:
    is_dense = np.True_
    for count, stride, dense_stride in zip(shape, strides, _dense_strides(shape, itemsize), strict=True):
        is_dense = is_dense & ((count <= 1) | (stride == dense_stride))
    return is_dense


def reshape(itemsize: int, request: Value) -> Value:
    """A negative size stands for whatever is left."""
    array, wanted = request
    address, _, _ = array
    left = size(array) // abs(math.prod(wanted, start=ONE))
    shape = tuple(np.where(count < 0, left, count)[()] for count in wanted)
    return address, shape, _dense_strides(shape, itemsize)


def can_reshape(itemsize: int, request: Value) -> Value:
    array, _ = request
    _, shape, strides = array
    return _is_dense(itemsize, shape, strides) & (size(array) == size(reshape(itemsize, request)))


def resize_elements(old_itemsize: int, new_itemsize: int, array: Value) -> Value:
    """The last axis takes up the difference."""
    address, shape, strides = array
    count = shape[-1] * old_itemsize // new_itemsize
    return address, (*shape[:-1], count), (*strides[:-1], np.int64(new_itemsize))


def can_resize_elements(old_itemsize: int, new_itemsize: int, array: Value) -> Value:
    _, shape, strides = array
    return _is_dense(old_itemsize, shape[-1:], strides[-1:]) & (shape[-1] * old_itemsize % new_itemsize == 0)


def field_of_array(offset: int, field_shape: Sizes, field_strides: Sizes, array: Value) -> Value:
    address, shape, strides = array
    return address + offset, shape + field_shape, strides + field_strides


def array_in_record(offset: int, shape: Sizes, strides: Sizes, record: Value) -> Value:
    return record + offset, shape, strides


def record_in_record(offset: int, record: Value) -> Value:
    return record + offset


def address_in_record(offset: int, record: Value) -> Value:
    return as_address(record + offset)
