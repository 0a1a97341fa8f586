# The operand that a user makes from raw parts, or from an array in order to slice it.

cdef object _plain_integer(str name, object value, int64_t least):
    cdef int64_t number = integer(name, value, least)
    return value if type(value) is int else number


cdef tuple _plain_integers(str name, object values, int64_t least):
    cdef bint plain = type(values) is tuple
    if plain:
        for value in <tuple>values:
            plain &= _plain_integer(name, value, least) is value
    elif type(values) is not list and len(values := _first(values, MOST_AXES + 1)) > MOST_AXES:
        raise InvalidCopyError(f"{name} has more than {MOST_AXES} numbers; give at most that many axes")
    return values if plain else tuple([_plain_integer(name, value, least) for value in values])


cdef int _fill_view(view, address, shape, strides, itemsize) except -1:
    PyObject_GenericSetAttr(view, "address", _plain_integer("address", address, 0))
    cdef tuple lengths = _plain_integers("shape", shape, 0)
    itemsize = _plain_integer("itemsize", itemsize, 1)
    PyObject_GenericSetAttr(view, "itemsize", itemsize)
    cdef tuple steps = _plain_integers(
        "strides", slicing.c_strides(lengths, itemsize) if strides is None else strides, -INT64_MAX)
    if len(lengths) != len(steps):
        raise InvalidCopyError(f"shape={lengths} and strides={steps}; give one stride an axis")
    PyObject_GenericSetAttr(view, "shape", lengths)
    return PyObject_GenericSetAttr(view, "strides", steps)


class _Sourced:
    """`_source` is None, or for a view of an array: the array, and what keeps its memory in place."""

    __slots__ = ("_source",)


@dataclass(frozen=True, slots=True, init=False)
class View(_Sourced):
    """An array operand made of raw parts. It can be sliced and transposed as a NumPy array can.

    Parameters:
        address: Of the first element.
        shape: The length of each axis.
        strides: In bytes, and possibly zero or negative. None means C order.
        itemsize: In bytes. A View made in this way has no dtype, and matches any of that size.
        owner: Any object, to be kept alive while a copy of the View runs.

    Raises:
        InvalidCopyError: A number is out of range, or there is not one stride for each axis.
        TypeError: A number is no integer.

    Example:
        >>> memkind.View(0x1000, (4, 6), None, 8)[1:, ::2].T
        View(address=4144, shape=(3, 3), strides=(16, 48), itemsize=8)
    """

    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    itemsize: int
    owner: object = field(default=None, repr=False, compare=False, kw_only=True)

    def __init__(self, address, shape, strides, itemsize, *, owner=None):
        """Compiled, since the one that dataclass writes takes longer than a small copy."""
        PyObject_GenericSetAttr(self, "owner", owner)
        PyObject_GenericSetAttr(self, "_source", None)
        _fill_view(self, address, shape, strides, itemsize)
        if type(self) is not _view_type:
            self.__post_init__()

    def __post_init__(self):
        _fill_view(self, self.address, self.shape, self.strides, self.itemsize)

    def __getitem__(self, index):
        """NumPy's basic indexing: integers, slices, `...` and None. Anything else raises IndexError."""
        offset, shape, strides = slicing.select(self.shape, self.strides, index)
        return _derive(self, self.address + offset, shape, strides)

    def transpose(self, *axes):
        """The same elements with the axes in the given order, or by default reversed."""
        order = slicing.order_of(len(self.shape), axes)
        return _derive(self, self.address, [self.shape[axis] for axis in order],
                       [self.strides[axis] for axis in order])

    @property
    def T(self):
        """The same elements with the axes reversed."""
        return self.transpose()

    def __reduce_ex__(self, protocol):
        """Keeps `_source` in a copy, which the dataclass's own state would not."""
        if getattr(self, "_source", None) is None:
            return object.__reduce_ex__(self, protocol)
        return _sourced_view, (
            self.address, self.shape, self.strides, self.itemsize, self.owner, self._source)


cdef type _view_type = View


def _sourced_view(address, shape, strides, itemsize, owner, source):
    view = _view_type(address, shape, strides, itemsize, owner=owner)
    PyObject_GenericSetAttr(view, "_source", source)
    return view


cdef object _derive(view, address, shape, strides):
    return _sourced_view(address, shape, strides, view.itemsize, view.owner, getattr(view, "_source", None))


cdef object view_of(object array):
    if isinstance(array, _view_type):
        return array
    cdef Operand operand = operand_from("x", array, False)
    if operand.is_bare:
        raise TypeError("x is an address, which has no shape; make a memkind.View of it")
    _require_true_shape(operand)
    if operand.is_converted:
        array = operand.owner.view()
        array.flags.writeable = False
    strides = tuple([operand.strides[axis] for axis in range(operand.ndim)])
    return _sourced_view(
        operand.address, operand.shape(), strides, operand.itemsize, array, (array, operand.export))


cdef Operand _read_view(str name, view, bint ordered, dict known):
    """A view's array is read anew for each call, since its stream, its flags and its storage can change."""
    cdef Address low = 0, high = 0, least = 0, most = 0
    cdef Operand whole = None, part = _new_operand(name, view)
    _describe(part, view.address, view.shape, view.strides, view.itemsize, 1)
    source = getattr(view, "_source", None)
    if source is None:
        return part
    if known is not None:
        whole = known.get((name, id(source[0])))
    if whole is None:
        whole = operand_from(name, source[0], ordered)
        if known is not None:
            known[name, id(source[0])] = whole
    part.owner, part.export, part.dtype, part.refusal = whole.owner, whole.export, whole.dtype, whole.refusal
    part.stream, part.stream_on, part.device = whole.stream, whole.stream_on, whole.device
    part.is_host_array, part.is_gpu_array = whole.is_host_array, whole.is_gpu_array
    part.is_readonly, part.is_known_writable = whole.is_readonly, whole.is_known_writable
    part.must_complete, part.note_write = whole.must_complete, whole.note_write
    if not (part.extent(&low, &high) and whole.extent(&least, &most)) or part.itemsize != whole.itemsize or (
            low < high and not least <= low < high <= most):
        part.refusal = "is a view of an array that has since been moved or resized; make the view again"
    return part
