import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from luci_interp import InputError, LuciError
from luci_interp.golden.workers.parallel import ordered_map
from tests.support.cluster import scheduler  # noqa: F401


def count_calls(shared, item):
    shared.append(item)
    return item * item, os.getpid(), len(shared)


def refuse_three(shared, item):
    if item == 3:
        raise InputError("not three")
    return item


def crash_once(marker, item):
    if item == 2 and not marker.exists():
        marker.touch()
        os._exit(1)
    return item


def crash(shared, item):
    os._exit(7)


def sleep(shared, seconds):
    time.sleep(seconds)
    return os.getpid(), os.environ["OMP_NUM_THREADS"]


@pytest.fixture(params=["here", "processes", "cluster"])
def where(request):
    if request.param == "cluster":
        return {"scheduler": request.getfixturevalue("scheduler")}
    return {"jobs": 1 if request.param == "here" else 2}


def test_results_come_in_order_and_each_worker_keeps_one_shared_value(where):
    results = list(ordered_map(count_calls, [], range(30), **where))
    assert [square for square, _, _ in results] == [n * n for n in range(30)]
    workers = {worker for _, worker, _ in results}
    assert (os.getpid() in workers) == (where == {"jobs": 1})
    for worker in workers:
        counts = sorted(count for _, pid, count in results if pid == worker)
        assert counts == list(range(1, len(counts) + 1))


def test_an_error_is_raised_as_itself_after_the_results_before_it(where):
    results = ordered_map(refuse_three, None, itertools.count(), **where)
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(InputError, match=r"^not three$"):
        next(results)


@pytest.mark.parametrize("where", ["processes", "cluster"], indirect=True)
def test_a_lost_worker_loses_no_item(where, tmp_path):
    assert list(ordered_map(crash_once, tmp_path / "crashed", range(9), **where)) == list(range(9))
    assert (tmp_path / "crashed").exists()


def test_retries_are_bounded():
    with pytest.raises(LuciError, match=r"crashed \(exit status 7\), 3 times"):
        list(ordered_map(crash, None, [0], jobs=2))


def test_closing_stops_busy_workers_which_have_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    results = ordered_map(sleep, None, [0, 1000, 1000], jobs=2)
    worker, threads = next(results)
    results.close()
    assert (threads, os.environ["OMP_NUM_THREADS"]) == ("1", "5")
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


KERNEL = """
import luci_interp as luci
from luci_interp.loaders.custom import custom_operator

@custom_operator("Mine")
class Mine(luci.Kernel):
    def configure(self): ...
    def execute(self): ...
"""
USE = """
from luci_interp.golden.workers.parallel import ordered_map
from luci_interp.loaders.custom import find_kernel
print(*[kernel.__name__ for kernel in ordered_map(find_kernel, "Mine", [None] * 2, jobs=2)])
"""


@pytest.mark.parametrize(
    ("start", "is_serial"),
    [
        ("from luci_interp.loaders.custom import load_plugin; load_plugin('mine.py')", False),
        ("import mine", False),
        (KERNEL, True),
    ],
    ids=["plugin", "module", "script"],
)
def test_custom_operators_are_found_from_a_script_without_a_guard(start, is_serial, tmp_path):
    Path(tmp_path, "mine.py").write_text(KERNEL)
    Path(tmp_path, "script.py").write_text(start + USE)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert done.stdout == b"Mine Mine\n"
    assert (b"one job at a time" in done.stderr) == is_serial


def test_a_missing_dask_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="`dask` extra"):
        list(ordered_map(crash, None, [0], scheduler="anywhere"))
