"""Turning a Python function into a graph, by calling it on placeholders.

`trace.py` is the way in. Three parts serve it:

- `tracer` records operators. `symbols`, `numbers` and `placeholders` stand in for the values, and
  the `numpy_` and `torch_` modules give them each library's meaning.
- `captures` hands the function a stand-in for each object that existed before the call, made by
  `constants`, `functions`, `objects`, `containers` and `libraries`, so that every read of one is
  seen. `contents`, `unfollowed` and `settings` guard what must be handed over as it is.
- `guards` turns those reads into checks that each later call repeats.
"""
