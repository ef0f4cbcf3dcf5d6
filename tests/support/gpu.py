"""A GPU for machines that have none."""

import traceback
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
HOST = torch.device("cpu")

# These take operands from both sides.
COPYING = {Tensor.copy_, Tensor.data.__set__, torch._has_compatible_shallow_copy_type}
INDEXING = {Tensor.__getitem__, Tensor.__setitem__}


class SimulatedGpu(TorchFunctionMode):
    """Computes on the host, but labels each storage that `GPU` would hold, and keeps CUDA's rules.

    What breaks them raises an error. It is also noted in `misplaced`, as callers may catch that.
    `fault` is called with each function that runs on the GPU, and may raise.
    """

    def __init__(self, fault=lambda function: None):
        super().__init__()
        self.misplaced = []
        self.operations = 0
        self._fault = fault
        self._held = WeakSet()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function == Tensor.device.__get__:
            return self._place_of(args[0])
        if function == Tensor.is_cuda.__get__:
            return self._holds(args[0])
        if function == Tensor.cpu:
            return self._moved(args[0], HOST)
        if function == Tensor.to:
            device, dtype, _, _ = torch._C._nn._parse_to(*args[1:], **kwargs)
            if isinstance(other := args[-1], Tensor) and len(args) > 1:
                device = self._place_of(other)
            converted = function(args[0], dtype or args[0].dtype)
            return self._moved(converted, device or self._place_of(args[0]), source=args[0])
        if function in COPYING:
            return function(*args, **kwargs)

        if kwargs.get("device") is not None:
            place, kwargs["device"] = torch.device(kwargs["device"]), HOST
            if place != HOST and kwargs.get("generator"):
                self._refuse(function, "has a generator of the host's")
            made = function(*args, **kwargs)
            return self._moved(made, place).requires_grad_(made.requires_grad)
        if not any(map(self._holds, _tensors((args, kwargs)))):
            return function(*args, **kwargs)
        self._check(function, args, kwargs)
        self._run_one(function)
        result = function(*args, **kwargs)
        self._held.update(map(_storage, _tensors(result)))
        return result

    def _check(self, function, args, kwargs):
        if function in (Tensor.numpy, Tensor.__array__):
            self._refuse(function, "reads the GPU's memory")
        if kwargs.get("generator"):
            self._refuse(function, "has a generator of the host's")
        # Indices may come from the host, and so may a number.
        operands = (args[0], args[2:]) if function in INDEXING else (args, kwargs)
        if any(each.dim() and not self._holds(each) for each in _tensors(operands)):
            self._refuse(function, "has operands on both sides")

    def _moved(self, tensor, place, source=None):
        source = tensor if source is None else source
        if (place != HOST) != self._holds(source):
            # A copy, as the storage may be shared with a tensor that stays.
            tensor = tensor.clone()
        if place != HOST:
            self._run_one(Tensor.to)
            self._held.add(_storage(tensor))
        return tensor

    def _run_one(self, function):
        self.operations += 1
        self._fault(function)

    def _holds(self, tensor):
        return _storage(tensor) in self._held

    def _place_of(self, tensor):
        return GPU if self._holds(tensor) else HOST

    def _refuse(self, function, reason):
        message = f"{function.__name__} {reason}"
        self.misplaced.append("".join([*traceback.format_stack(limit=8), message]))
        raise RuntimeError(message)


def _storage(tensor):
    if tensor.layout != torch.strided:
        tensor = tensor._values() if tensor.is_sparse else tensor.values()
    return tensor.untyped_storage()


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _tensors(each)
