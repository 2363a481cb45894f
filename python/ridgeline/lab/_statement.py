"""A Timer's statement, rewritten so that a `Watch` sees its first runs."""

import ast
from collections.abc import Mapping
from typing import Any

from ridgeline import _lab
from ridgeline.lab._arrays import arrays_in
from ridgeline.lab._confinement import statement_is_confined
from ridgeline.lab._traffic import WATCHED_CALLS, Replay, Watch


class WatchedStatement:
    """Its inputs are the arrays that it names. Its results are its value and what it assigns.

    `source` does all that the statement does and no more, in `timeit`'s loop, if the globals have
    this object under `NAME`.
    """

    NAME = "_ridgeline_watch"
    locals = staticmethod(locals)  # The script may have its own use for that name.

    def __init__(self, stmt: str, names: Mapping[str, Any]) -> None:
        self._stmt, self._globals = stmt, names
        self._watch: Watch | None = None
        self._runs = 0
        self._scope: dict[str, Any] = {}
        tree = ast.parse(stmt)
        nodes = list(ast.walk(tree))
        updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
        named = [node for node in nodes if isinstance(node, ast.Name)]
        self._read = [n.id for n in named if isinstance(n.ctx, ast.Load) or n in updated]
        self._assigned = {n.id for n in named if isinstance(n.ctx, ast.Store)}
        # NumPy refuses to resize an array to which there are other references, such as a watch's.
        resizes = any(isinstance(n, ast.Attribute) and n.attr == "resize" for n in nodes)

        value = "None"
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            value = ast.unparse(last.value)
            tree.body.pop()
        watched = (
            f"{self.NAME}.before({self.NAME}.locals())\n{ast.unparse(tree)}\n"
            f"{self.NAME}.after(({value}), {self.NAME}.locals())"
        )
        self.source = stmt if resizes else watched

    def before(self, variables: Mapping[str, Any]) -> None:
        self._runs += 1
        if self._runs > 1:
            return
        self._scope = {**self._globals, **variables}
        inputs = {name: self._scope[name] for name in self._read if name in self._scope}
        if any(True for _ in arrays_in(inputs)):
            self._watch = Watch(inputs, self._replay(inputs))

    def after(self, value: object, variables: Mapping[str, Any]) -> None:
        if self._watch is None or self._runs > WATCHED_CALLS:
            return
        now = {**self._globals, **variables}
        results = [now.get(it) for it in self._assigned if now.get(it) is not self._scope.get(it)]
        self._watch.after_call([it for it in (value, *results) if it is not None] or None)

    def traffic(self) -> _lab.Traffic | None:
        return self._watch.traffic() if self._watch else None

    def _replay(self, inputs: dict[str, Any]) -> Replay | None:
        code = compile(self._stmt, "<stmt>", "exec")
        if not statement_is_confined(code, inputs):
            return None
        return lambda copies: exec(code, dict(copies))
