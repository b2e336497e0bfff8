"""Where the jobs of a sweep run: in this process, in others on this machine, or on a Dask cluster."""

import importlib
import signal
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from neurohw.errors import InputError, NeurohwError
from neurohw.measure.store import code_digest
from neurohw.sim.batch import available_cores
from neurohw.tools.run import require_package

INSTALL_CLUSTER = 'pip install ".[cluster]"'
_CONNECT_SECONDS = 10
_IDLE_SECONDS = 60
"""After which a worker process ends, should its parent have been killed."""
_RESUME = "Run the same command again to go on from the jobs that finished."
_SAME_CODE = "Install the same neurohw on the scheduler and on every worker."

Function = Callable[[Any, Any], Any]
Chore = Callable[[], object]
Finished = Generator[tuple[int, Any], None, None]
"""The index of each job with its result, as they finish. Closing it abandons the rest."""


class WorkerError(NeurohwError):
    """A sweep lost its workers."""


@dataclass(frozen=True)
class Workers:
    """`count` workers on this machine, by default one for each core; or the Dask cluster at `scheduler`."""

    count: int | None = None
    scheduler: str | None = None
    _started: Executor | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError(f"there cannot be {self.count} workers. Ask for one or more.")
        if self.scheduler is not None:
            if not self.scheduler.strip():
                raise InputError("the scheduler's address is empty. Give one such as tcp://HOST:8786, or leave it out.")
            if self.count is not None:
                raise InputError("a cluster has its own number of workers. Give --workers or --scheduler, not both.")
            require_package("distributed", INSTALL_CLUSTER)

    @property
    def local_count(self) -> int:
        return self.count or available_cores()

    @contextmanager
    def started(self, function: Function, most_jobs: int) -> Iterator[Self]:
        """The same workers, whose processes load `function` while the caller is still preparing its jobs."""
        count = min(self.local_count, most_jobs)
        if self.scheduler is not None or count == 1:
            yield self
            return
        with _processes(count, function) as pool:
            yield replace(self, _started=pool)

    def run(
        self, function: Function, shared: Any, jobs: Sequence[Any], *, in_threads: bool, meanwhile: Chore
    ) -> Finished:
        """Call `function(shared, job)` for each job. A caller that would only wait for them calls `meanwhile`."""
        count = min(self.local_count, len(jobs))
        if self.scheduler is not None:
            return _on_cluster(self.scheduler, function, shared, jobs)
        if count == 1:
            return ((index, function(shared, job)) for index, job in enumerate(jobs))
        fresh = _threads(count) if in_threads else _processes(count, function)
        pool = fresh if self._started is None else nullcontext(self._started)
        return _in_pool(pool, partial(function, shared), jobs, meanwhile)


def _in_pool(
    opening: AbstractContextManager[Executor], call: Callable[[Any], Any], jobs: Sequence[Any], meanwhile: Chore
) -> Finished:
    with opening as pool:
        indices = {pool.submit(call, job): index for index, job in enumerate(jobs)}
        meanwhile()
        for future in as_completed(indices):
            yield indices[future], future.result()


@contextmanager
def _threads(count: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _processes(count: int, function: Function) -> Iterator[Executor]:
    # Unlike the standard pool, this one does not run the user's script again, and can end a job that has begun.
    from loky import ProcessPoolExecutor

    # Ctrl-C is for the parent alone, which then ends the workers.
    ignore_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, initializer=ignore_interrupts)
    try:
        for _ in range(count):
            pool.submit(_load, function.__module__)
        yield pool
    except BrokenExecutor as error:
        raise WorkerError(f"a worker died, perhaps for lack of memory; fewer --workers need less. {_RESUME}") from error
    finally:
        pool.shutdown(kill_workers=True)


def _load(module: str) -> None:
    importlib.import_module(module)


def _hold(shared: Any) -> Any:
    return shared


def _call_if_same_code(code: str, function: Function, job: Any, shared: Any) -> Any:
    if code != code_digest():
        raise InputError(f"a worker of the cluster runs another version of neurohw. {_SAME_CODE}")
    return function(shared, job)


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r} ({error}). Give the address that `dask scheduler` prints."
        ) from error


def _on_cluster(address: str, function: Function, shared: Any, jobs: Sequence[Any]) -> Finished:
    import distributed

    with _connect(address) as client:
        try:
            with warnings.catch_warnings():
                # Dask would have large data scattered, but that is lost with its worker. A task can be run again.
                warnings.filterwarnings("ignore", "Sending large graph")
                held = client.submit(partial(_hold, shared), pure=False)
                calls = (partial(_call_if_same_code, code_digest(), function, job) for job in jobs)
                indices = {client.submit(call, held, pure=False): index for index, call in enumerate(calls)}
            for future in distributed.as_completed(indices, loop=client.loop):
                yield indices[future], future.result()
        except distributed.KilledWorker as error:
            raise WorkerError(f"one job killed several workers, perhaps for lack of memory. {_RESUME}") from error
        except (CancelledError, OSError) as error:
            raise WorkerError(f"the cluster at {address} was lost. {_RESUME}") from error
        except ImportError as error:
            raise InputError(f"the cluster cannot run the jobs ({error}). {_SAME_CODE}") from error
