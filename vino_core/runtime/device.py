"""How a frozen network runs: bfloat16 on CUDA, int8 in ONNX Runtime on an x86 CPU, float32 elsewhere."""

import logging
import os
import platform
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import torch
from filelock import FileLock
from torch import Tensor, nn

from vino_core.data.drafts import drafted
from vino_core.errors import InputError, WeightsError

Precision = Literal["auto", "int8", "bfloat16", "float32"]
Network = Callable[[Tensor], Sequence[Tensor]]
GRAPH_VERSION = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: Precision

    @classmethod
    def choose(cls, device: str = "auto", precision: Precision = "auto") -> Self:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        chosen = torch.device(device)
        if chosen.type == "cuda" and not torch.cuda.is_available():
            raise InputError("torch finds no CUDA device; check the driver, or choose the device cpu")
        if precision == "int8" and chosen.type != "cpu":
            raise InputError("int8 runs only on a CPU; choose the device cpu, or the precision auto")
        if precision == "auto":
            on_x86 = chosen.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
            on_recent_gpu = chosen.type == "cuda" and _has_bfloat16(chosen)
            precision = "int8" if on_x86 else "bfloat16" if on_recent_gpu else "float32"
        return cls(chosen, precision)

    def __str__(self) -> str:
        return f"{self.device.type}-{self.precision}"

    @property
    def mixed_precision(self) -> bool:
        """Whether the region head's convolutions run in bfloat16."""
        return self.precision != "float32" and _has_bfloat16(self.device)

    def load(self, name: str, build: Callable[[], nn.Module], ranges: Mapping[str, Tensor]) -> Network:
        """`name` stands for what `build` and `ranges` give: an int8 graph is prepared once and cached under it."""
        if self.precision == "int8":
            cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "vino")
            return _int8_network(cache / f"{name}-{GRAPH_VERSION}.onnx", build, ranges)
        network = build().to(self.device)

        def run(pixels: Tensor) -> Sequence[Tensor]:
            if self.precision == "float32":
                return list(network(pixels.to(self.device)))
            with torch.autocast(self.device.type, torch.bfloat16):
                return [output.float() for output in network(pixels.to(self.device))]

        return run


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def is_fatal(error: Exception) -> bool:
    """After such an error, CUDA fails every later call in the process."""
    return isinstance(error, torch.AcceleratorError) and "out of memory" not in str(error)


def _int8_network(path: Path, build: Callable[[], nn.Module], ranges: Mapping[str, Tensor]) -> Network:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read as the library loads.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _export(path, build(), ranges)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.enable_mem_pattern = False  # A plan for each image shape would pile up.
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Torch needs the cores next.
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise WeightsError(f"{path} is damaged; delete it, and it is prepared again") from error
    return lambda pixels: [torch.from_numpy(output) for output in session.run(None, {"pixels": pixels.numpy()})]


def _export(path: Path, network: nn.Module, ranges: Mapping[str, Tensor]) -> None:
    from vino_core.runtime.int8 import quantise

    log.info("preparing %s for this CPU, which is done once", path.name)
    quantise(network, ranges)
    sample = torch.zeros(2, 224, 448, 3, dtype=torch.uint8)  # Both patch sizes divide these sides.
    shapes = (dict.fromkeys(range(3), torch.export.Dim.DYNAMIC),)
    with drafted(path) as draft, warnings.catch_warnings(action="ignore"), torch.inference_mode(False):
        torch.onnx.export(
            network, (sample,), draft, dynamic_shapes=shapes, opset_version=20, verbose=False, external_data=False
        )
