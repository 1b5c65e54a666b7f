"""CROSS VALIDATE on a Ray cluster."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import _native
from ._connection import Connection, connect
from ._errors import Error, InvalidError
from ._rows import Rows
from ._values import Params, plain_params

__all__ = ["cross_validate"]

# Files travel in pieces of this many bytes, so that none has to fit in memory.
PIECE_BYTES = 64 << 20
# How many seconds a node gets to remove its copy.
CLEANING_SECONDS = 60

# The pieces of each file, in Ray's object store. Ray fetches none until a task asks for it.
Files: TypeAlias = dict[str, list[Any]]


def cross_validate(
    database: Connection | str | os.PathLike[str],
    statement: str,
    params: Params | None = None,
    *,
    threads: int | None = None,
    gpus: float | None = None,
) -> Rows:
    """Gives the rows of a CROSS VALIDATE `statement`, with each of its runs as a Ray task.

    A run is one fold, model, strategy and repeat. It takes `threads` CPUs, by default as many as
    this process works on or the largest node has, and `gpus` GPUs, by default one if the cluster
    has any. The database is copied once to each node that works, and removed afterwards.
    """
    if not isinstance(database, Connection):
        with connect(database, read_only=True) as opened:
            return cross_validate(opened, statement, params, threads=threads, gpus=gpus)
    values = plain_params(params)
    # A wrong statement fails here, before anything is copied.
    database._native.study(statement, values)
    if not ray.is_initialized():
        ray.init()
    task = ray.remote(_run).options(**_resources(threads, gpus))
    with tempfile.TemporaryDirectory(prefix="tidegraph-") as folder, _copy_name() as name:
        backup = Path(folder, "db")
        database.sql("BACKUP TO ?", [backup])
        # Runs are counted in the copy, as a writer may have moved on since it was made.
        with connect(backup, read_only=True) as copy:
            study = copy._native.study(statement, values)
        files = ray.put(_upload(backup))
        runs = [task.remote(name, files, statement, values, run) for run in range(study.runs)]
        return Rows(study.merge(pyarrow.concat_tables(_results(runs))))


def _resources(threads: int | None, gpus: float | None) -> dict[str, Any]:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if gpus is None:
        gpus = int(any(node.get("GPU") for node in nodes))
    if threads is None:
        cpus = [int(node.get("CPU", 0)) for node in nodes if node.get("GPU", 0) >= gpus]
        # A cluster that scales on demand may have no fitting node yet.
        threads = min(_native.threads(None), max(cpus, default=0) or _native.threads(None))
    if threads < 1:
        raise InvalidError("threads must be at least 1")
    return {
        "num_cpus": threads,
        "num_gpus": gpus,
        "runtime_env": {"env_vars": {"RAYON_NUM_THREADS": str(threads)}},
    }


def _upload(folder: Path) -> Files:
    files: Files = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        pieces = files[str(path.relative_to(folder))] = []
        with path.open("rb") as file:
            while piece := file.read(PIECE_BYTES):
                pieces.append(ray.put(piece))
    return files


def _results(runs: list[Any]) -> list[pyarrow.Table]:
    """Ray makes a run again if its worker dies. Any other fault ends all runs."""
    try:
        tables: list[pyarrow.Table] = ray.get(runs)
        return tables
    except BaseException as error:
        for run in runs:
            ray.cancel(run)
        if isinstance(error, ray.exceptions.RayTaskError) and isinstance(error.cause, Error):
            raise error.cause from None
        raise


@contextlib.contextmanager
def _copy_name() -> Iterator[str]:
    """A name for the nodes' copies, which are removed at the end."""
    name = f"tidegraph-{uuid.uuid4().hex}"
    try:
        yield name
    finally:
        nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
        places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes]
        remove = ray.remote(_remove)
        removals = [
            remove.options(num_cpus=0, scheduling_strategy=at).remote(name) for at in places
        ]
        ray.wait(removals, num_returns=len(removals), timeout=CLEANING_SECONDS)


def _node_folder(name: str) -> Path:
    return Path(tempfile.gettempdir(), f"{name}-{ray.get_runtime_context().get_node_id()}")


def _remove(name: str) -> None:
    shutil.rmtree(_node_folder(name), ignore_errors=True)


def _run(name: str, files: Files, statement: str, values: Any, run: int) -> pyarrow.Table:
    with connect(_node_copy(name, files), read_only=True, progress=False) as database:
        rows = database._native.study(statement, values).run(run)
    return pyarrow.RecordBatchReader.from_stream(rows).read_all()


def _node_copy(name: str, files: Files) -> Path:
    """The first task on a node fetches the database. A copy has its name only once it is whole."""
    folder = _node_folder(name)
    folder.mkdir(mode=0o700, exist_ok=True)
    partial, whole = folder / "partial", folder / "db"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not whole.exists():
            for path, pieces in files.items():
                (partial / path).parent.mkdir(parents=True, exist_ok=True)
                with (partial / path).open("wb") as file:
                    file.writelines(ray.get(piece) for piece in pieces)
            partial.rename(whole)
    return whole
