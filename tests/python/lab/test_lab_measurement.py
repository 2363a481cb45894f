import copy
import pickle
import random
import re
from pathlib import Path

import pytest
import torch.utils.benchmark as theirs

from ridgeline import lab
from ridgeline.lab import torch_benchmark as ours

DATA = Path(__file__).parent / "data"


def measured(seconds, module=ours, **task):
    spec = module.TaskSpec(**{"stmt": "f()", "setup": "pass", **task})
    return module.Measurement(10, [10 * one for one in seconds], spec)


@pytest.mark.parametrize("seed", range(40))
def test_attributes_are_pytorchs(seed):
    draw = random.Random(seed)
    scale, noise = 10 ** draw.uniform(-8, 1), 10 ** draw.uniform(-4, 0)
    seconds = [scale * (1 + noise * draw.random()) for _ in range(draw.randint(1, 30))]
    task = {name: draw.choice([None, name]) for name in ("label", "sub_label", "env")}
    task["stmt"] = draw.choice(["f()", "f()\ng()"])
    mine, real = (measured(seconds, module, **task) for module in (ours, theirs))
    names = {name for name in (*dir(real), *vars(real.task_spec)) if not name.startswith("_")}
    for name in names - {"merge", "meets_confidence", "task_spec"}:
        assert getattr(mine, name) == pytest.approx(getattr(real, name), rel=1e-9), name
    assert mine.meets_confidence(0.02) == real.meets_confidence(0.02)
    assert ours.select_unit(scale) == theirs.select_unit(scale)
    assert ours.trim_sigfig(scale, 3) == pytest.approx(theirs.trim_sigfig(scale, 3), rel=1e-6)


def test_merge_is_pytorchs():
    def merged(module):
        parts = [measured([1, 2], module), measured([3], module, env=""), measured([4], module)]
        return [(m.env, m.number_per_run, m.raw_times) for m in module.Measurement.merge(parts)]

    assert merged(ours) == merged(theirs)


def test_tables_hold_what_pytorchs_do():
    def cells(compare):
        lines = [line for line in str(compare).splitlines() if "|" in line]
        return [re.split(r"\s*\|\s*", line.strip()) for line in lines]

    def grid(module):
        return [
            measured(
                [1e-6 * n * k / threads],
                module,
                stmt=f"f({n})",
                description=f"by {k}",
                num_threads=threads,
            )
            for threads in (2, 1)
            for n in (3, 50)
            for k in (1, 7)
        ]

    expected = cells(theirs.Compare(grid(theirs)))
    assert cells(lab.Compare(grid(ours))) == expected
    assert cells(lab.Compare(grid(theirs))) == expected


def test_compare_takes_more_results_trims_and_colours(capsys):
    compare = lab.Compare([measured([1.23456e-6], description="a", sub_label=64)])
    compare.extend_results(measured([9.87654e-3], description="b", sub_label=64) for _ in "1")
    compare.trim_significant_figures()
    compare.colorize(rowwise=True)
    compare.print()
    assert re.search(
        r"64 \| \x1b\[1;92m *1 \x1b\[0m \| \x1b\[1;31m *9877 ", capsys.readouterr().out
    )
    with pytest.raises(ValueError, match="not a float"):
        compare.extend_results([1.0])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_is_equal(duplicate):
    original = measured([1, 2], label="ünï")
    original.metadata, original.note = {"n": 3}, "mine"
    assert duplicate(original) == original
    assert duplicate(original).note == "mine"


def test_a_pickle_of_version_1_opens():
    stored, task = pickle.loads((DATA / "measurement_v1.pickle").read_bytes())
    assert (
        stored.task_spec
        == task
        == lab.TaskSpec("x + y", "pass", "", "add", "n=64", "eager", "main", 2)
    )
    assert (stored.number_per_run, stored.raw_times) == (100, [1e-4, 3e-4, 2e-4])
    assert stored.metadata == {"numel": 64}
    assert stored.bytes_per_second == pytest.approx(768 / 2e-6)
    assert stored.fraction_of_roof == pytest.approx(0.384)


def test_a_pickle_from_the_future_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ridgeline.lab._measurement._PICKLE_VERSION", 99)
        stored = pickle.dumps(measured([1]))
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        pickle.loads(stored)


def test_rows_keep_every_task_apart(rows_in):
    lab.write_results(
        [
            measured([1] * 30, label="add", sub_label="small", description="eager"),
            measured([3] * 30, label="add", sub_label="small", description="eager"),
            measured([5], label="add", sub_label="small", description="eager", setup="other"),
            measured([7], theirs, env="new"),
        ],
        "results.json",
    )
    assert {key: row["seconds"] for key, row in rows_in().items()} == {
        ("add: small", "eager"): [1] * 10 + [3] * 10,
        ("add: small#2", "eager"): [5],
        ("f()", "(new)"): [7],
    }


def test_compare_and_report_read_the_file(capsys):
    for env, scale in (("old", 1), ("new", 2)):
        seconds = [scale * (1 + i / 1000) for i in range(20)]
        lab.write_results([measured(seconds, label="<b>add", env=env)], f"{env}.json")
    lab.main(["compare", "new.json", "old.json"])
    with pytest.raises(SystemExit, match="1"):
        lab.main(["compare", "old.json", "new.json"])
    assert "<b>add: f()" in capsys.readouterr().out
    lab.main(["report", "old.json", "--output", "page.html"])
    assert "&#60;b&#62;add: f()" in Path("page.html").read_text()
