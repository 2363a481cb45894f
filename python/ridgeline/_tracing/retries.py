"""Deciding whether a trace that failed is tried again, with more of its values real."""

import dis
from collections.abc import Hashable

from ridgeline._tracing.symbols import FollowedGlobals
from ridgeline._tracing.tracer import ALL_NUMBERS, Restart, Tracer


def _is_raised_by_user(error: Exception) -> bool:
    """Whether the function's own `raise` statement is the error's origin, and no earlier error."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    return (
        last is not None
        and error.__context__ is None
        and isinstance(last.tb_frame.f_globals, FollowedGlobals)
        and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    )


class Retries:
    """What the attempts at one trace have learnt."""

    def __init__(self, needs_data: frozenset[Hashable]) -> None:
        self.needs_data = needs_data
        self._first_error: Exception | None = None
        self._errors_by_site: dict[Hashable, Exception | None] = {}

    def after_restart(self, restart: Restart) -> None:
        self.needs_data |= restart.sources
        self._errors_by_site.setdefault(restart.site, restart.error)

    def after_error(self, error: Exception, tracer: Tracer) -> bool:
        """Whether to try again. It may raise an earlier attempt's error, which names the cause."""
        if _is_raised_by_user(error):
            return False
        # If real arrays did not help the very operation that asked for them, its error stands.
        self._first_error = self._first_error or self._errors_by_site.get(tracer.refused_site)
        # Compiled code may have rejected a placeholder without asking it for anything. So the
        # captured arrays are tried as real ones, and after that the numbers.
        more = tracer.sources - self.needs_data or {ALL_NUMBERS} - self.needs_data
        if more and not (tracer.refusal or tracer.irreversible):
            self.needs_data |= more
            self._first_error = self._first_error or error
            return True
        if self._first_error is not None:
            raise self._first_error from None
        return False

    def close(self) -> None:
        """Drops the errors, whose tracebacks lead back here and would keep the call's arrays."""
        self._first_error = None
        self._errors_by_site.clear()
