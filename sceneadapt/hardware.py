"""The device that this process computes on, and its peers under torchrun."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, distributed

from sa_datasets.errors import SceneAdaptError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    rank: int = 0
    processes: int = 1

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def add_up(self, tensor: Tensor) -> Tensor:
        """The sum over all processes, in place."""
        if self.processes > 1:
            distributed.all_reduce(tensor)
        return tensor

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor by its mean over all processes, in one exchange."""
        if self.processes > 1 and (tensors := list(tensors)):
            flat = self.add_up(torch.cat([tensor.flatten() for tensor in tensors])) / self.processes
            for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(mean.view(tensor.shape))

    def gather[T](self, own: T) -> list[T]:
        """Every process's value, by rank. It also waits for all of them."""
        if self.processes == 1:
            return [own]
        values: list[object] = [None] * self.processes
        distributed.all_gather_object(values, own)
        return cast(list[T], values)

    @contextmanager
    def main_first(self) -> Iterator[None]:
        """The others enter once the main process has left, and so find what it wrote."""
        if not self.is_main:
            self.gather(None)
        yield
        if self.is_main:
            self.gather(None)


def choose_device(name: str | None = None) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise SceneAdaptError(f"Cannot use the device {name!r} ({cause}). Try cpu.") from error


@contextmanager
def join_processes(device_name: str | None = None) -> Iterator[Hardware]:
    """Under torchrun, joins the other processes for the length of the block."""
    device = choose_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    joining = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if joining:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        if distributed.is_initialized():
            yield Hardware(device, distributed.get_rank(), distributed.get_world_size())
        else:
            yield Hardware(device)
    except torch.OutOfMemoryError as error:
        raise SceneAdaptError(
            f"{device} ran out of memory. Lower --batch-size, --crop or --short-side, "
            "or choose a smaller --model."
        ) from error
    finally:
        if joining:
            distributed.destroy_process_group()


def low_precision(device: torch.device) -> torch.dtype | None:
    """The type that mixed precision uses on this device, if any."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    dtype = low_precision(device)
    return torch.autocast(device.type, dtype, enabled=dtype is not None)
