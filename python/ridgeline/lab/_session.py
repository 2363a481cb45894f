"""What `tileops` and the pytest plug-in share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ridgeline._lab import Row


@dataclass
class Settings:
    min_run_time: float = 0.1
    cold: bool = False
    roof: bool = True
    on_record: Callable[[Row], None] = lambda row: None
    """Called once a row has joined `rows`."""
    is_cut_short: Callable[[], bool] = lambda: False
    """Whether the session is known to leave tests out."""
    defers_dump: Callable[[Path], bool] = lambda path: False
    """Takes on the writing of `rows` to that file, if it returns true."""


settings = Settings()
rows: list[Row] = []
