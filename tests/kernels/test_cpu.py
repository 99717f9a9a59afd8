from itertools import product

import numpy as np
import pytest

from support import python, random_array
from tfdyno.kernels import cpu, cpu_rows, reference, smooth

DTYPES = [np.uint8, np.float32]
SHAPES = [
    (1, 1),
    (2, 5),
    (5, 2),
    (3, 3),
    (7, 40),
    (40, 7),
    (300, 301),
    (5, 28, 28),
    (0, 4, 4),
    (4, 0),
]


@pytest.mark.parametrize("dtype", DTYPES)
def test_reference_is_the_mean_of_nine_with_the_border_copied(dtype):
    x = random_array((6, 9), dtype)
    expected = x.astype(np.float64)
    for row in range(1, 5):
        for column in range(1, 8):
            expected[row, column] = x[row - 1 : row + 2, column - 1 : column + 2].mean(dtype="f8")
    result = reference.smooth(x)
    assert result.dtype == dtype
    np.testing.assert_allclose(
        result, expected.round() if dtype == np.uint8 else expected, atol=1e-6
    )


def test_every_possible_uint8_sum_rounds_to_nearest():
    sums = np.arange(9 * 255 + 1)
    images = np.clip(sums[:, None] - 255 * np.arange(9), 0, 255).astype(np.uint8).reshape(-1, 3, 3)
    np.testing.assert_array_equal(smooth(images)[:, 1, 1], np.round(sums / 9))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_equals_the_reference(shape, dtype):
    x = random_array(shape, dtype)
    np.testing.assert_array_equal(smooth(x), reference.smooth(x), strict=True)
    np.testing.assert_array_equal(smooth(x, np.zeros_like(x)), reference.smooth(x))


@pytest.mark.parametrize("dtype, streaming", list(product(["u1", "f4"], [False, True])))
def test_any_shape_and_alignment_writes_exactly_the_output(dtype, streaming):
    generator = np.random.default_rng(1)
    for seed in range(300):
        width = generator.choice([generator.integers(3, 90), 16 * generator.integers(1, 6)])
        width += generator.choice([0, 0, 0, 128, 512])
        shape = (
            generator.choice([1, 3, 150 if width < 99 else 9]),
            generator.integers(3, 30),
            width,
        )
        x, before = random_array(shape, dtype, seed), 64 + generator.integers(16)
        padded = np.full(before + x.size + 64, 7, dtype)
        out = padded[before:-64].reshape(shape)
        cpu.smooth_batch(x, out, streaming)
        assert np.array_equal(out, reference.smooth(x)), shape
        assert (padded[:before] == 7).all() and (padded[-64:] == 7).all(), shape


@pytest.mark.parametrize("width", [512, 528, 531])
@pytest.mark.parametrize("shift", [0, 1, 15])
def test_a_band_of_an_array_beyond_the_cache(width, shift):
    x, padded = np.zeros((2, cpu_rows.BEYOND_CACHE_BYTES // 4 + 16), np.float32)
    image, out = random_array((3, 14, width), np.float32), padded[shift:]
    x[: image.size] = image.ravel()
    cpu_rows.smooth_band(x, out, 3, 37, 14, width, True)
    expected = reference.smooth(image).reshape(-1, width)
    expected[:3] = expected[37:] = 0
    np.testing.assert_array_equal(out[: image.size].reshape(-1, width), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_non_contiguous_input_and_output(dtype):
    base = random_array((3, 40, 66), dtype)
    for x in (base[0].T, base[::2, ::-1, ::3], base[1, 2:30, 5:50]):
        out = np.zeros((*x.shape, 2), dtype)[..., 0]
        assert smooth(x, out) is out
        np.testing.assert_array_equal(out, reference.smooth(x))


@pytest.mark.parametrize("shift", [0, 1, -7])
@pytest.mark.parametrize("shape", [(30, 50), (300, 500)])
def test_in_place_or_overlapping(shape, shift):
    memory = random_array((shape[0] + 20, shape[1]), np.float32)
    x, out = memory[10:-10], memory[10 + shift : shift - 10]
    expected = reference.smooth(x)
    np.testing.assert_array_equal(smooth(x, out), expected)


def test_a_nan_reaches_only_its_neighbours():
    x = random_array((20, 70), np.float32)
    x[9, 33] = np.nan
    assert np.isnan(smooth(x)).sum() == 9


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ((np.zeros((4, 4)),), TypeError, "float64; convert"),
        ((np.zeros(4, "u1"),), ValueError, "height, width"),
        ((np.zeros((2, 28, 28, 1), "u1"),), ValueError, "channel axis"),
        ((np.zeros((4, 5), "u1"), np.zeros((5, 4), "u1")), ValueError, "like x"),
        ((np.zeros((4, 5), "u1"), np.zeros((4, 5), "f4")), ValueError, "like x"),
        ((np.zeros((4, 5), "u1"), None, "tpu"), ValueError, "'cpu' or 'gpu'"),
    ],
)
def test_bad_arguments_name_the_fix(arguments, error, message):
    with pytest.raises(error, match=message):
        smooth(*arguments)


def test_importing_tfdyno_loads_nothing_heavy():
    code = "import sys, tfdyno.cli; assert 'numpy' not in sys.modules; print(tfdyno.kernels.smooth)"
    assert "function smooth" in python("-c", code).stdout
