"""Division by a plain number, where it is a multiplication, beside Python's and NumPy's."""

import numpy as np
import pytest

import ridgeline as rl


def awkward_values(info):
    powers = {(1 << k) + d for k in range(info.bits + 1) for d in (-1, 0, 1)}
    rng = np.random.default_rng(0)
    drawn = {int(rng.integers(1 << 63)) >> int(rng.integers(63)) for _ in range(60)}
    sizes = powers | drawn | {6, 10, 641}
    return sorted(it for size in sizes for it in (size, -size) if info.min <= it <= info.max)


@pytest.mark.parametrize("dtype", [f"{sign}int{n}" for sign in ("", "u") for n in (8, 16, 32, 64)])
def test_quotients_and_remainders(dtype):
    values = awkward_values(np.iinfo(dtype))
    x = np.array(values, dtype)

    def wrapped(numbers):
        return np.array([it % (1 << 64) for it in numbers], np.uint64).astype(dtype)

    for d in (it for it in values if it != 0 and it < 1 << 63):
        truncated = [abs(n) // abs(d) * (-1 if (n < 0) != (d < 0) else 1) for n in values]
        expected = (
            [n // d for n in values],
            [n % d for n in values],
            truncated,
            [n - q * d for n, q in zip(values, truncated, strict=True)],
        )
        actual = (
            rl.floor_divide(x, d),
            rl.remainder(x, d),
            rl.div(x, d, rounding_mode="trunc"),
            rl.fmod(x, d),
        )
        np.testing.assert_array_equal(actual, [wrapped(it) for it in expected], err_msg=f"by {d}")


@pytest.mark.parametrize("size", [2, 4, 8])
def test_floats_over_powers_of_two_and_their_neighbours(size):
    bits = np.random.default_rng(0).integers(1 << 8 * size, size=70_000, dtype=f"u{size}")
    dtype = np.dtype(f"f{size}")
    tiny = np.finfo(dtype).smallest_subnormal * np.arange(40, dtype=dtype)
    x = np.concatenate([bits.view(dtype), tiny, np.array([np.inf, -np.inf, -0.0], dtype)])
    wide = np.promote_types(dtype, np.float32)
    # Each follows a divisor whose plan would not serve it.
    for d in 8, 3, -0.25, 0.0, 2.0**126, 2.0**127, 2.0**-126, 2.0**-149, 1, np.inf, 4.0, 4.001:
        with np.errstate(all="ignore"):
            expected = (x.astype(wide) / wide.type(d)).astype(dtype)
        actual = np.asarray(rl.div(x, d))
        np.testing.assert_array_equal(actual, expected, err_msg=f"by {d}")
        assert np.array_equal(*(np.signbit(it[it == 0]) for it in (actual, expected)))
