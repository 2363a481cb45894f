"""What `tileops` and the pytest plug-in share."""

from dataclasses import dataclass

from ridgeline._lab import Row


@dataclass
class Settings:
    min_run_time: float = 0.1
    cold: bool = False
    roof: bool = True


settings = Settings()
rows: list[Row] = []
