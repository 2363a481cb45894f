"""Turning a Python function into a graph, by calling it on placeholders. `trace` is the way in.

The modules are in layers, and each imports only those that are listed before it:

- `guards` holds the checks that each later call repeats. `kinds`, `bytecode`, `settings` and
  `contents` inspect Python's objects, its code, the libraries' state and real arrays.
- `symbols` defines the stand-ins, `gradients` says which results require grad, and `tracer` records
  operators.
- `placeholders` and `numbers` stand for the graph's values, and `factories` makes arrays.
- `numpy_types`, `numpy_views`, `numpy_joins`, `numpy_indexing`, `numpy_reductions`,
  `numpy_composed`, `numpy_ufuncs`, `numpy_creation`, `numpy_formulas`, `numpy_statistics` and
  `numpy_einsum` give NumPy's meaning, and `numpy_spelling` gathers them in one table.
  `autocast`, `torch_functional` and `torch_spelling` give PyTorch's, and `spellings` chooses the
  library.
- `proxies`, `loans`, `constants` and `unfollowed` serve `captures`, which keeps account of the
  objects that existed before the call.
- `functions`, `containers`, `objects`, `builtin_functions` and `libraries` see every read of such
  an object, and `stand_ins` chooses among them.
- `results` flattens the function's result, `retries` judges its errors, and `trace` runs it.
"""
