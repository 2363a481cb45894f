"""A fused kernel on a Dask cluster. Its dropout has the mask that one machine would draw."""

from typing import Any

import dask.array as da
import numpy as np
from distributed import Client

import ridgeline as rl


@rl.fuse
def residual_dropout(x: Any, seed: int, offset: int) -> Any:
    return x + rl.dropout(x * x, 0.1, seed=seed, offset=offset)


def on_rows(block: Any, seed: int, block_info: Any = None) -> Any:
    """A block of whole rows starts at the index of its first element."""
    (first_row, _), (_, columns) = block_info[0]["array-location"]
    return residual_dropout(block, seed, first_row * columns)


def main() -> None:
    x = np.random.default_rng(0).random((1000, 333), np.float32)
    rows = da.from_array(x, chunks=(300, -1))  # type: ignore[no-untyped-call]
    # Give Client a scheduler's address to use other machines.
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):  # type: ignore[no-untyped-call]
        dropped = rows.map_blocks(on_rows, seed=42, meta=x[:0, :0]).compute()
        scaled = rows.map_blocks(rl.fuse(lambda a, b: a * b - 1), rows, meta=x[:0, :0]).compute()
    assert np.array_equal(dropped, residual_dropout(x, 42, 0))
    assert np.array_equal(scaled, x * x - 1)
    print(f"{rows.numblocks[0]} blocks on 2 processes equal the single-machine result")


if __name__ == "__main__":
    main()
