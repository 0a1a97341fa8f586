"""Small kernels against NumPy. test_model.py runs this file in an emulated pytest."""

import calls
import numpy as np
import pytest
from calls import hip

from memkind.emulator import control

COUNT = 200  # ends within a wave
EDGES = [0, 1, 2, 31, 32, 33, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 1]
random = np.random.default_rng(0)
A, B = random.integers(0, 2**64, (2, COUNT), np.uint64) >> random.integers(0, 40, (2, COUNT), np.uint64)
A[: len(EDGES) ** 2], B[: len(EDGES) ** 2] = (
    np.repeat(np.uint64(EDGES), len(EDGES)),
    np.uint64(EDGES * len(EDGES)),
)
a, b = A.astype("u4"), B.astype("u4")


def signed(values):
    return values.view(f"i{values.itemsize}")


# In C, A and B have 64 bits, and a and b are their low halves.
INTEGER = {
    "a + b": a + b,
    "a - b": a - b,
    "A + B": A + B,
    "A - B": A - B,
    "a * b": a * b,
    "A * B": A * B,
    "(U)a * b + A": a.astype("u8") * b + A,
    "(a & 0xffffff) * (b & 0xffffff)": (a & 0xFFFFFF) * (b & 0xFFFFFF),
    "a ^ ~b": a ^ ~b,
    "A & B | 7": A & B | 7,
    "a << b % 32": a << b % 32,
    "a >> b % 32": a >> b % 32,
    "A << b % 64": A << b % 64,
    "A >> b % 64": A >> b % 64,
    "unsigned(int(a) >> b % 32)": (signed(a) >> signed(b % 32)).view("u4"),
    "a < b ? a : b": np.minimum(a, b),
    "a > b ? a : b": np.maximum(a, b),
    "A < B ? a : b": np.where(A < B, a, b),
    "(long)A <= (long)B ? a : b": np.where(signed(A) <= signed(B), a, b),
    "int(a) > int(b) ? A : B": np.where(signed(a) > signed(b), A, B),
    "a / (b | 1)": a // (b | 1),
}
x, y = (a % 4096).astype("f4"), (b % 2048).astype("f4")
FLOATING = {
    "x + y": x + y,
    "x * y": x * y,
    "x * y + x": x * y + x,
    "x > y ? x - y : 0.5f": np.where(x > y, x - y, 0.5),
}


def upload(values):
    address = calls.device(values.nbytes)
    control.write(address, values.tobytes())
    return address


def download(address, *shape):
    hip.hipDeviceSynchronize()
    return np.frombuffer(control.read(address, 8 * np.prod(shape)), "u8").reshape(shape)


@pytest.mark.parametrize("unit", ["vector", "scalar"])
def test_expressions(unit):
    """An index that is the same in every lane makes the compiler use the scalar unit."""
    expected = {text: values.astype("u8") for text, values in INTEGER.items()}
    if unit == "vector":
        expected |= {f"unsigned({text})": values.astype("u8") for text, values in FLOATING.items()}
    stores = "".join(f"out[{row * COUNT} + i] = {text};" for row, text in enumerate(expected))
    launch = calls.kernel(f"""
        typedef unsigned long U;
        KERNEL test(U* __restrict out, const U* __restrict first, const U* __restrict second) {{
            const unsigned i = {"LANE" if unit == "vector" else "GROUP"};
            const U A = first[i], B = second[i];
            const unsigned a = A, b = B;
            const float x = a % 4096, y = b % 2048;
            {stores}
        }}""")
    out = calls.device(8 * COUNT * len(expected))
    launch(out, upload(A), upload(B), **{"lanes" if unit == "vector" else "groups": (COUNT, 1, 1)})
    results = download(out, len(expected), COUNT)
    assert [text for text, row in zip(expected, results, strict=True) if (row != expected[text]).any()] == []


def test_each_item_knows_its_place_in_three_dimensions():
    launch = calls.kernel("""
        #define ID(of, axis) __builtin_amdgcn_work##of##_id_##axis()
        #define PLACE(axis, size) (ID(group, axis) * size + ID(item, axis))
        KERNEL test(long* out) {
            const unsigned place = (PLACE(z, 3) * 10 + PLACE(y, 5)) * 28 + PLACE(x, 7);
            out[place] += place + __builtin_amdgcn_grid_size_y();
        }""")
    out = upload(np.zeros(9 * 10 * 28, "u8"))
    launch(out, groups=(4, 2, 3), lanes=(7, 5, 3))
    assert (download(out, 9 * 10 * 28) == np.arange(9 * 10 * 28) + 10).all()


def test_a_kernel_is_held_and_can_spin_until_another_stream_writes():
    launch = calls.kernel("KERNEL test(volatile long* x) { x[1] += 1; while (!x[0]); x[2] = 7; }")
    out, spinning = upload(np.zeros(3, "u8")), calls.stream()
    with control.held():
        launch(out, stream=spinning)
        assert (control.pending(), control.read(out, 24)) == (1, bytes(24))
    hip.hipMemsetAsync(out, 1, 1, calls.stream())
    assert download(out, 3).tolist() == [1, 1, 7]


def test_a_kernel_of_hips_whose_arguments_have_changed_is_interpreted():
    name = "__amd_rocclr_copyBuffer"
    out = calls.device(8)
    calls.kernel(f"KERNEL {name}(long* out, long value) {{ *out = value; }}", name)(out, 42)
    assert download(out, 1) == 42
