# Puts a hook before a library's function, and takes it away again.

cdef extern from *:
    """
    /* In C, so that a call that is passed on leaves no line of ours in a traceback. */
    static PyObject *(*offer_call)(int, PyObject *, PyObject *, PyObject *);
    static PyMethodDef *definitions[7];
    static PyObject *enter(int entry, PyObject *self, PyObject *arguments, PyObject *keywords) {
        PyObject *result = offer_call(entry, self, arguments, keywords);
        if (result != Py_NotImplemented) return result;
        Py_DECREF(result);
        return ((PyCFunctionWithKeywords)(void *)definitions[entry]->ml_meth)(self, arguments, keywords);
    }
    #define ENTRY(n) static PyObject *enter##n(PyObject *self, PyObject *arguments, PyObject *keywords) { \
        return enter(n, self, arguments, keywords); }
    ENTRY(0) ENTRY(1) ENTRY(2) ENTRY(3) ENTRY(4) ENTRY(5) ENTRY(6)
    static void *entries[] = {enter0, enter1, enter2, enter3, enter4, enter5, enter6};
    """
    ctypedef PyObject* (*Vectorcall "vectorcallfunc")(PyObject*, PyObject* const*, size_t, PyObject*)
    ctypedef void (*AnyFunction "PyCFunction")()
    ctypedef struct PyMethodDef:
        AnyFunction ml_meth
        int ml_flags
    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method
    ctypedef struct PyCFunctionObject:
        PyObject* m_self
        PyMethodDef* m_ml
        Vectorcall vectorcall
    enum:
        METH_VARARGS, METH_KEYWORDS, METH_STATIC
    object PyCFunction_New(PyMethodDef*, PyObject*)
    PyObject* vectorcall "PyObject_Vectorcall"(PyObject*, PyObject* const*, size_t, PyObject*)
    object (*offer_call)(int, PyObject*, PyObject*, PyObject*)
    PyMethodDef** definitions
    void** entries  # a C function has no closure, so each hook needs an entry of its own

cdef enum:
    ENTRIES = 7

ctypedef bint (*Gate)(object instance, tuple arguments, dict keywords) except -1

cdef list _diverted = []  # the hook of each entry. A bound method may outlive its diversion, so they stay


cdef class Hook:
    """Goes in with `install`, and out with `remove`."""

    cdef object original, takes_over
    cdef Gate may_take
    cdef bint is_on

    cdef Hook behind(self, Gate may_take):
        """`may_take` turns most calls away before their arguments are copied for `takes_over`."""
        self.may_take = may_take
        return self

    cdef object offer(self, instance, tuple arguments, dict keywords):
        """The library also gets the calls that memkind refuses, and raises its own errors for them."""
        try:
            if not self.is_on or self.may_take and not self.may_take(instance, arguments, keywords):
                return NotImplemented
            return self.takes_over(*(arguments if instance is None else (instance, *arguments)),
                                   **(keywords or {}))
        except (MemkindError, TypeError):
            return NotImplemented


@cython.final
cdef class Replaced(Hook):
    """For an attribute that can be assigned to."""

    cdef object owner, name
    cdef bint is_inherited

    def __init__(self, owner, name, takes_over):
        self.owner, self.name, self.takes_over = owner, name, takes_over
        self.original, self.is_inherited = getattr(owner, name), name not in vars(owner)
        ours, theirs = _parameters(takes_over), _parameters(self.original)
        if ours != theirs[:len(ours)]:
            raise ValueError(f"{name} has the parameters {', '.join(theirs)}")

    def install(self):
        @functools.wraps(self.original)
        def replacement(*arguments, **keywords):
            result = self.offer(None, arguments, keywords)
            return self.original(*arguments, **keywords) if result is NotImplemented else result

        self.is_on = True
        setattr(self.owner, self.name, replacement)

    def remove(self):
        self.is_on = False
        if self.is_inherited:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, self.original)


cdef list _parameters(function):
    """Each as "name" or "name=default". CuPy's compiled functions give theirs only in their docstrings."""
    if isinstance(function, (BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType)):
        return re.findall(r"(\w+(?:=[^,)]*)?)[,)]", str(function.__doc__).partition("\n")[0])
    parameters = inspect.signature(function).parameters.values()
    return [str(each.replace(annotation=each.empty)) for each in parameters]


@cython.final
cdef class Diverted(Hook):
    """For a function or method written in C. The object stays the same one, and only its code changes.

    PyTorch knows its functions by identity, in tables for torch.compile, TorchScript, lazy modules, default
    devices and `__torch_function__`, and so do other libraries. A replacement would be missing from some.
    """

    cdef PyMethodDef own_definition
    cdef object stand_in  # for a function: one that has our definition

    def __init__(self, owner, name, takes_over):
        cdef PyMethodDef* definition = NULL
        self.original, self.takes_over = getattr(owner, name), takes_over
        if type(self.original) is MethodDescriptorType:
            definition = (<PyMethodDescrObject*>self.original).d_method
        elif type(self.original) is BuiltinFunctionType:
            definition = (<PyCFunctionObject*>self.original).m_ml
        if not definition or definition.ml_flags & ~METH_STATIC != METH_VARARGS | METH_KEYWORDS or (
                len(_diverted) == ENTRIES):
            raise ValueError(f"{name} is not the C function that was expected")
        definitions[len(_diverted)], self.own_definition = definition, definition[0]
        self.own_definition.ml_meth = <AnyFunction>entries[len(_diverted)]
        _diverted.append(self)
        if type(self.original) is BuiltinFunctionType:
            self.stand_in = PyCFunction_New(&self.own_definition, (<PyCFunctionObject*>self.original).m_self)

    def install(self):
        self.is_on = True
        if self.stand_in is None:
            (<PyMethodDescrObject*>self.original).d_method = &self.own_definition
        else:  # a function's hash would change with its definition
            (<PyCFunctionObject*>self.original).vectorcall = _call_stand_in

    def remove(self):
        self.is_on = False
        if self.stand_in is None:
            (<PyMethodDescrObject*>self.original).d_method = definitions[_diverted.index(self)]
        else:
            (<PyCFunctionObject*>self.original).vectorcall = NULL


cdef object _offer_call(int entry, PyObject* instance, PyObject* given, PyObject* named):
    cdef Diverted hook = <Diverted>_diverted[entry]
    return hook.offer(<object>instance if hook.stand_in is None else None, <tuple>given,
                      <dict>named if named else None)


cdef PyObject* _call_stand_in(PyObject* function, PyObject* const* values, size_t count,
                              PyObject* names) noexcept:
    for hook in _diverted:
        if <PyObject*>(<Diverted>hook).original == function:
            return vectorcall(<PyObject*>(<Diverted>hook).stand_in, values, count, names)


offer_call = _offer_call
