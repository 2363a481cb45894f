"""Times a product in NumPy and in Ridgeline on random shapes and layouts.

python random_layouts.py [results.json]
"""

import sys

import numpy as np

import ridgeline as rl
from ridgeline import lab

fuzzer = lab.Fuzzer(
    [lab.FuzzedParameter(name, 8, 4096, "loguniform") for name in ("rows", "columns")],
    [
        lab.FuzzedTensor(name, ("rows", "columns"), min_elements=20_000, max_elements=200_000)
        for name in ("x", "y")
    ],
    seed=1,
    array="numpy",
)

measurements = []
for arrays, properties, parameters in fuzzer.take(4):
    orders = " ".join(str(one["order"]) for one in properties.values())
    for library, multiply in (("numpy", np.multiply), ("ridgeline", rl.mul)):
        timer = lab.Timer(
            "multiply(x, y)",
            globals={**arrays, "multiply": multiply},
            label="x * y",
            sub_label=f"{parameters['rows']} x {parameters['columns']}, orders {orders}",
            description=library,
            roof=True,
        )
        measurements.append(timer.blocked_autorange(min_run_time=0.05))

lab.Compare(measurements).print()
print("The farthest from its roof:", min(measurements, key=lambda m: m.fraction_of_roof or 1))
for path in sys.argv[1:]:
    lab.write_results(measurements, path)
