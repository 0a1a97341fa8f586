# Turns the value of a fill into the bytes of one item. A float is rounded; nothing else may change.

cdef enum:
    BFLOAT16_DIGITS = 8
    BFLOAT16_LEAST_EXPONENT = -125

cdef tuple BYTES = (bytes, bytearray, memoryview)
cdef tuple SCALARS = (int, float, complex, str, np.generic)
cdef dict NUMBERS = {"i": (int,), "u": (int,), "f": (float, int), "c": (complex, float, int)}  # by kind
cdef dict _packers = {  # of the types that `struct` knows, in either byte order
    np.dtype(order + name): Struct(order + code).pack for order in "<>" for name, code in zip(
        "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split(), "b h i q B H I Q e f d ff dd".split())}


cdef Request fill_request(dst, value, bint ordered):
    """Both sides are the destination, and its `fields` have no repeats, whose bytes could differ."""
    cdef Request request = Request.__new__(Request)
    request.dst = request.src = _copyable("dst", dst, ordered)
    if request.dst.is_bare:
        raise TypeError("dst is an address, which has no shape; wrap it in memkind.View")
    _lay_out_arrays(request, 1, 0)
    request.item = _item_from(value, request.dst.dtype, request.dst.itemsize)
    if request.fields is not None:
        request.fields = _merged(_pieces(request.fields))
    return request


cdef bytes _item_from(value, dtype, int64_t itemsize):
    cdef bint is_numpys = dtype is not None and not (_is_foreign(dtype) or _is_raw(dtype))
    cdef bytes item
    if type(value) is not int and type(value) is not float:
        if isinstance(value, BYTES):
            item = bytes(value)
            item = item.ljust(itemsize, b"\0") if is_numpys and dtype.kind == "S" else item
            if len(item) != itemsize:
                raise InvalidCopyError(f"value has {len(item)} bytes; pass the {itemsize} of one item of dst")
            return item
        if isinstance(value, tuple) and is_numpys and dtype.names is not None:
            return _record_from(value, dtype)
        if not isinstance(value, SCALARS):
            raise TypeError(
                f"value is a {type(value).__name__}; pass a scalar or the bytes of one item, or copy an "
                "array with memkind.copy")
        if isinstance(value, np.generic):
            if value.itemsize == itemsize and _same_dtype(dtype, value.dtype) and not value.dtype.hasobject:
                return value.tobytes()
            if value.dtype.kind not in "mMV" or _is_foreign(value.dtype):  # those would become bare numbers
                value = value.item()
    try:
        item = _encoded(value, dtype, itemsize, is_numpys)
    except (ArithmeticError, TypeError, ValueError, StructError):
        item = None
    if item is None:
        what = f"an unsigned integer of {itemsize} bytes" if dtype is None else f"dtype {dtype}"
        raise InvalidCopyError(
            f"value={value!r} does not fit {what}; nothing is cast, so pass a scalar of dst's type, or the "
            "bytes of one item")
    return item


cdef bytes _encoded(value, dtype, int64_t itemsize, bint is_numpys):
    """If the value does not fit, it returns None or raises."""
    if dtype is None or _is_raw(dtype) and not _is_foreign(dtype):
        return value.to_bytes(itemsize, byteorder) if isinstance(value, int) else None
    if not is_numpys:
        if str(dtype) == "bfloat16":
            return _bfloat16(value)
        return bytes(itemsize) if isinstance(value, int) and not value else None
    if (pack := _packers.get(dtype)) is not None and isinstance(value, NUMBERS[dtype.kind]):
        return pack(value.real, value.imag) if dtype.kind == "c" else pack(value)
    if dtype.names is not None or isinstance(value, np.timedelta64) and dtype.kind != "m":
        return None
    made = np.zeros((), dtype)
    made[()] = value
    kept = made[()] if dtype.kind in "mM" else made.item()
    return made.tobytes() if kept == value or kept != kept and value != value else None


cdef bytes _bfloat16(double number):
    """Rounds once, to the nearest. The result is then the upper half of a float32."""
    cdef int exponent = 0
    frexp(number, &exponent)
    exponent = max(exponent, BFLOAT16_LEAST_EXPONENT) - BFLOAT16_DIGITS
    single = _packers[np.dtype("f4")](ldexp(rint(ldexp(number, -exponent)), exponent))
    return single[2:] if byteorder == "little" else single[:2]


cdef bytes _record_from(tuple values, dtype):
    if len(values) != len(dtype.names):
        raise InvalidCopyError(f"value has {len(values)} fields; pass one for each of {dtype.names}")
    item = bytearray(dtype.itemsize)
    for name, value in zip(dtype.names, values):
        kind, offset = dtype.fields[name][:2]
        item[offset:offset + kind.itemsize] = _field_from(value, kind.base, kind.shape)
    return bytes(item)


cdef bytes _field_from(value, dtype, tuple shape):
    if not shape:
        return _item_from(value, dtype, dtype.itemsize)
    if not isinstance(value, (list, tuple, ndarray)) or len(value) != shape[0]:
        raise InvalidCopyError(f"value has {value!r} for a field of shape {shape}; pass each of its elements")
    return b"".join([_field_from(element, dtype, shape[1:]) for element in value])
