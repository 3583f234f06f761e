"""The pool: its size, its sleep, fork, concurrent callers, and bits that depend on none of them."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cpu.harness import DEFAULTS, dtypes_of, each, laid_out, one_thread, run_fresh

import ckreg

PROCESSORS = len(os.sched_getaffinity(0))
needs_two_processors = pytest.mark.skipif(PROCESSORS < 2, reason="the pool would have no worker")

# Defines `workers_after(size)` for a fresh process, whose BLAS threads exist already.
PRELUDE = """
        def threads():
            return set(os.listdir("/proc/self/task"))

        others = threads()

        def workers_after(size):
            a = np.ones((size, size), np.float32)
            assert (ckreg.grouped_gemm([a], [a])[0] == size).all()
            return threads() - others
"""


def as_bytes(results):
    return [c.tobytes() for c in results]


@needs_two_processors
@pytest.mark.skipif(os.environ.get("OMP_NUM_THREADS") == "1", reason="OMP_NUM_THREADS is 1")
@each(DEFAULTS)
@pytest.mark.parametrize("layout", "RC")
@pytest.mark.parametrize("shape", [(203, 215, 401), (3, 1001, 700), (1001, 7, 700)])
def test_bits_do_not_depend_on_the_thread_count(instance, layout, shape):
    dtype, out_dtype = dtypes_of(instance)
    (m, n, k), rng = shape, np.random.default_rng(0)
    a, b = rng.random((m, k), np.float32) - 0.5, rng.random((k, n), np.float32) - 0.5
    a[0, :2], b[-2:, ::5] = (np.nan, -np.nan), -np.nan  # a NaN's bits count too
    operands = [a.astype(dtype)], [laid_out(b.astype(dtype), layout)]
    with one_thread():
        alone = ckreg.grouped_gemm(*operands, out_dtype=out_dtype, instance=instance)
    shared = ckreg.grouped_gemm(*operands, out_dtype=out_dtype, instance=instance)
    assert as_bytes(shared) == as_bytes(alone)


def test_concurrent_callers_get_their_own_results():
    rng = np.random.default_rng(0)
    problems = [
        ([rng.random((m, 200), np.float32)] * 3, [rng.random((200, 150), np.float32)] * 3)
        for m in (2, 11, 40, 97, 150, 260)
    ]
    expected = [as_bytes(ckreg.grouped_gemm(*problem)) for problem in problems]
    with ThreadPoolExecutor(len(problems)) as callers:
        found = list(callers.map(lambda p: as_bytes(ckreg.grouped_gemm(*p)), problems * 30))
    assert found == expected * 30


def test_each_of_100_000_groups_is_computed():
    count = 100_000
    a = np.ones((count, 2), np.float32)
    b = np.broadcast_to(np.arange(count, dtype=np.float32)[:, None, None], (count, 2, 3))
    out = np.full((count, 3), np.nan, np.float32)
    ckreg.grouped_gemm_fixed_nk(a, b, np.arange(1, count + 1, dtype=np.int32), out=out)
    np.testing.assert_array_equal(out, 2 * b[:, 0])


@needs_two_processors
@pytest.mark.parametrize(
    ("limit", "threads"), [("1", 1), ("2,8", 2), ("100000", PROCESSORS), ("many", PROCESSORS)]
)
def test_omp_num_threads_caps_the_pool(limit, threads):
    [workers] = run_fresh(PRELUDE + "        print(len(workers_after(1024)))", threads=limit)
    assert int(workers) == threads - 1


@needs_two_processors
def test_workers_start_only_for_large_work_on_several_processors_and_then_sleep():
    code = """
        import time

        print(len(workers_after(64)))
        first, second, *_ = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {first})
        print(len(workers_after(512)))
        os.sched_setaffinity(0, {first, second})
        [worker] = workers_after(512)
        while open(f"/proc/self/task/{worker}/stat").read().split()[2] != "S":
            time.sleep(0.01)
        """
    assert run_fresh(PRELUDE + code) == ["0", "0"]


@needs_two_processors
def test_a_child_forked_during_a_call_makes_its_own_pool():
    code = """
        import threading

        workers_after(256)
        stop = threading.Event()

        def keep_busy():
            while not stop.is_set():
                workers_after(192)

        caller = threading.Thread(target=keep_busy)
        caller.start()
        for _ in range(20):
            if os.fork() == 0:
                signal.alarm(60)
                others = threads()
                os._exit(len(workers_after(256)))
            print(os.waitstatus_to_exitcode(os.wait()[1]))
        stop.set()
        caller.join()
        """
    assert run_fresh(PRELUDE + code, threads="2") == ["1"] * 20
