"""What `tileops` and the pytest plug-in share."""

from collections.abc import Callable
from dataclasses import dataclass

from ridgeline._lab import Row


@dataclass
class Settings:
    min_run_time: float = 0.1
    cold: bool = False
    roof: bool = True
    on_record: Callable[[Row], None] = lambda row: None
    """Called once a row has joined `rows`."""


settings = Settings()
rows: list[Row] = []
