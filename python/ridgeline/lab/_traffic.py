"""Finding the bytes that someone else's call reads and writes, by watching it on real values."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ridgeline import Tensor, _lab
from ridgeline.lab._arrays import arrays_in, copied, is_array, memory_of
from ridgeline.lab._confinement import call_is_confined

Replay = Callable[[Any], object]
WATCHED_CALLS = 2


class Watch:
    """Looks at the inputs before and after two calls in a row, which someone else makes.

    The arrays in `inputs` are taken to be read in full, and new ones among the results to be
    written. `held` are further arrays that the call reads. It writes to none of them.

    `replay` makes the call on a copy of `inputs`. It is given made-up values, so it is only for
    code that is proved to be confined.
    """

    def __init__(self, inputs: object, replay: Replay | None, held: Sequence[Any] = ()) -> None:
        self._inputs, self._replay, self._held = inputs, replay, list(held)
        self._calls = 0
        self._has_failed = False
        self._changed: list[int] = []
        self._overwritten: list[int] = []
        self._fresh: list[Tensor] = []
        self._made_only_views = False
        with self._giving_up_on_error():
            self._tensors = _memories(inputs)
            self._weights = _memories(self._held)
            self._versions = [_version(array) for array in arrays_in(inputs)]
            self._before = copied(inputs)

    def after_call(self, returned: object) -> None:
        self._calls += 1
        if self._has_failed or self._calls > WATCHED_CALLS:
            return
        with self._giving_up_on_error():
            if self._calls == 1:
                self._after_first_call(returned)
            elif self._replay is None:
                self._after_second_call()

    def traffic(self) -> _lab.Traffic | None:
        """None if nothing was seen but views, or if the arrays cannot be counted."""
        if self._has_failed or self._made_only_views:
            return None
        read = [it for i, it in enumerate(self._tensors) if i not in self._overwritten]
        written = [self._tensors[i] for i in {*self._changed, *self._overwritten}]
        traffic = _lab.count_traffic([*read, *self._weights], [*self._fresh, *written])
        return traffic if traffic.bytes_read + traffic.bytes_written > 0 else None

    @contextlib.contextmanager
    def _giving_up_on_error(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except Exception:
            self._has_failed = True

    def _after_first_call(self, returned: object) -> None:
        tensors, results = self._tensors, _memories(returned)
        # The call may have moved an array's memory, so `tensors` are good only for their places.
        arrays, now = list(arrays_in(self._inputs)), _memories(self._inputs)
        self._fresh = [it for it in results if not _overlaps(it, [*tensors, *self._weights])]
        self._changed = [
            i
            for i, before in enumerate(_memories(self._before))
            if _version(arrays[i]) != self._versions[i] or not _same(now[i], before)
        ]
        # A call may write what was there already. If it does, it probably returns that input, or
        # else nothing.
        is_silent = returned is None and not self._changed
        if self._replay is not None:
            written = [*(tensors[i] for i in self._changed), *results]
            self._overwritten = [
                i
                for i, tensor in enumerate(tensors)
                # With no result to go by, only floating arrays are tried: others may hold indices.
                if (tensor.dtype.is_floating_point if is_silent else _overlaps(tensor, written))
                and not _lab.is_read_only(tensor)
                and _is_only_written(self._replay, self._before, i, now[i])
            ]
        else:
            given_back = {id(result) for result in arrays_in(returned)}
            self._changed += [
                i for i, it in enumerate(arrays) if id(it) in given_back and self._has_source(i)
            ]
            self._before = copied(self._inputs) if self._changed else None
            if is_silent and any(map(self._has_source, range(len(tensors)))):
                return  # Whichever is the output, each array is moved once.
        has_written = self._fresh or self._changed or self._overwritten
        self._made_only_views = bool(results or returned is None) and not has_written

    def _after_second_call(self) -> None:
        """Takes an array that both calls left the same for an output. An updated one seldom is."""
        now, before = _memories(self._inputs), _memories(self._before)
        self._overwritten = [
            i for i in self._changed if self._has_source(i) and _same(now[i], before[i])
        ]

    def _has_source(self, position: int) -> bool:
        """Whether there is another input, from which this one's new values could have come."""
        return any(not _lab.overlap(self._tensors[position], other) for other in self._tensors)


class WatchedCall:
    """`function(*arguments, **keywords)`, which watches its own first calls."""

    def __init__(
        self,
        function: Callable[..., object],
        arguments: Sequence[object],
        keywords: Mapping[str, object] | None = None,
        held: Sequence[Any] = (),
    ) -> None:
        self._function, self._held = function, held
        self._inputs = (tuple(arguments), dict(keywords or {}))
        self._watch: Watch | None = None
        if unbound := _unbound(function):
            self._function, owner = unbound
            self._inputs = ((owner, *arguments), self._inputs[1])

    def __call__(self) -> None:
        if self._watch is None:
            self._watch = Watch(self._inputs, self._replay(), self._held)
        self._watch.after_call(self._call_on(self._inputs))

    def on_copies(self) -> None:
        """Makes the later calls use copies of the arrays."""
        originals = _memories(self._inputs)
        # A weight that is also an input is counted as its copy.
        self._held = [it for it in self._held if not _overlaps(memory_of(it), originals)]
        self._inputs = copied(self._inputs)

    def traffic(self) -> _lab.Traffic | None:
        return self._watch.traffic() if self._watch else None

    def _call_on(self, inputs: Any) -> object:
        return self._function(*inputs[0], **inputs[1])

    def _replay(self) -> Replay | None:
        arguments, keywords = self._inputs
        is_confined = call_is_confined(self._function, (*arguments, *keywords.values()))
        return self._call_on if is_confined else None


def observe_call(
    function: Callable[..., object],
    arguments: Sequence[object],
    keywords: Mapping[str, object] | None = None,
    held: Sequence[Any] = (),
) -> _lab.Traffic | None:
    """Watches calls of its own on copies of the arguments. None also if those cannot be made."""
    try:
        with warnings.catch_warnings(action="ignore"):
            call = WatchedCall(function, arguments, keywords, held)
            call.on_copies()
            for _ in range(WATCHED_CALLS):
                call()
    except Exception:  # If the call itself is at fault, it will raise this again when it is timed.
        return None
    return call.traffic()


def _unbound(function: Any) -> tuple[Callable[..., object], object] | None:
    """For an array's method, the class's function and the array, which is an input too."""
    if not is_array(owner := getattr(function, "__self__", None)):
        return None
    method = getattr(type(owner), getattr(function, "__name__", ""), None)
    return (method, owner) if method and getattr(owner, function.__name__) == function else None


def _memories(value: object) -> list[Tensor]:
    """Raises for an array that Ridgeline cannot hold, such as a complex or a sparse one."""
    tensors = [memory_of(array) for array in arrays_in(value)]
    if any(tensor.device.type != "cpu" for tensor in tensors):
        raise ValueError("bytes are counted only on the CPU")
    return tensors


def _overlaps(tensor: Tensor, others: list[Tensor]) -> bool:
    return any(_lab.overlap(tensor, other) for other in others)


def _same(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and a.dtype == b.dtype and _lab.same_bits(a, b)


def _version(array: Any) -> int | None:
    """PyTorch's count of writes, which tensors made under `inference_mode` lack."""
    return None if not hasattr(array, "is_inference") or array.is_inference() else array._version


def _is_only_written(replay: Replay, inputs: object, position: int, after: Tensor) -> bool:
    """Whether the call leaves `after` in the input array at `position`, whatever that held."""
    for value in (0, 1):
        given = copied(inputs)
        tensor = _memories(given)[position]
        _lab.fill(tensor, value)
        try:
            replay(given)
        except Exception:  # It reads the tensor, and cannot use this value.
            return False
        if not _same(tensor, after):
            return False
    return True
