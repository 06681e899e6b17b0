"""A GPU refuses tensors from another device. `meta`, which stands in for one, often takes them without a word."""

import torch
from torch.overrides import TorchFunctionMode


class OneDevice(TorchFunctionMode):
    """Fails any operation that is given tensors on two devices. A scalar on the CPU is allowed, as on a GPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        given = _tensors([*args, *(kwargs or {}).values()])
        devices = {tensor.device.type for tensor in given if tensor.ndim or not tensor.is_cpu}
        assert len(devices) < 2, f"{function} mixes {sorted(devices)}"
        return function(*args, **kwargs or {})


def _tensors(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
