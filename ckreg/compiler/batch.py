"""Compiles many instances at once, for the build and for `ckreg build`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from ckreg import compiler
from ckreg.compiler import cache
from ckreg.instance import Instance
from ckreg.kernel import Source


class Job(NamedTuple):
    source: Source
    arch: str


def jobs_for(instances: Iterable[Instance[Any]], signature: object = None) -> dict[str, Job]:
    """By fingerprint, so that instances which share a binary share a job."""
    jobs = {}
    for instance in instances:
        kernel = instance.kernel() if signature is None else instance.kernel_for(signature)
        for entry in kernel.entry_points:
            if isinstance(entry.source, Source):
                key = compiler.fingerprint(entry.source, instance.arch)
                jobs[key] = Job(entry.source, instance.arch)
    return jobs


def unbuilt(jobs: Mapping[str, Job]) -> dict[str, Job]:
    return {key: job for key, job in jobs.items() if compiler.stored(*job) is None}


def compile_into(
    folder: Path, jobs: Mapping[str, Job], workers: int | None = None
) -> Iterator[str]:
    """Yields each fingerprint once its file is written."""

    def run(key: str) -> str:
        cache.write(folder, key, compiler.compile_source(*jobs[key]))
        return key

    pool = ThreadPoolExecutor(workers or len(os.sched_getaffinity(0)))
    try:
        yield from pool.map(run, jobs)
    finally:
        pool.shutdown(cancel_futures=True)
