"""A Dask cluster as the executor of a conversion."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib import import_module

from sa_datasets.errors import SceneAdaptError

_CONNECT_SECONDS = 10


@contextmanager
def cluster_executor(address: str, timeout: float = _CONNECT_SECONDS) -> Iterator[Executor]:
    """Its workers need this package, and the source and the output under the same paths."""
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise SceneAdaptError(
            "--scheduler needs Dask. Install it with: pip install 'sceneadapt[dask]'"
        ) from error
    try:
        client = distributed.Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SceneAdaptError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError as error:
            raise SceneAdaptError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            ) from error
        try:
            yield client.get_executor(pure=False)
        except distributed.KilledWorker as error:
            raise SceneAdaptError(
                "Several workers died on the same shard, perhaps for lack of memory. Give them "
                "more with `dask worker --memory-limit`, and run this again to resume."
            ) from error
