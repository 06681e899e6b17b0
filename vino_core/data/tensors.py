"""Records of tensors, and box arithmetic that broadcasts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import save_file
from torch import Tensor

from vino_core.data.drafts import drafted


@dataclass(frozen=True, eq=False)
class Tensors:
    """A base for dataclasses whose fields are all tensors, or other such records."""

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(*(v.map(change) if isinstance(v, Tensors) else change(v) for v in vars(self).values()))

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda value: value[index])

    def half(self) -> Self:
        return self.map(lambda value: value.half().contiguous() if value.is_floating_point() else value.contiguous())

    def to(self, device: torch.device) -> Self:
        """On `device`, and in float32 again."""
        return self.map(lambda value: value.to(device, torch.float32 if value.is_floating_point() else None))

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values())

    @classmethod
    def join(cls, records: Sequence[Self], how: Callable[[list[Tensor]], Tensor] = torch.cat) -> Self:
        fields = ([getattr(record, name) for record in records] for name in vars(records[0]))
        return cls(*(v[0].join(v, how) if isinstance(v[0], Tensors) else how(v) for v in fields))

    def pick(self, indices: Tensor) -> Self:
        return self.map(lambda value: pick(value, indices))


def pick(values: Tensor, indices: Tensor) -> Tensor:
    """`values[b, indices[b]]` for each b of the batch."""
    return values[torch.arange(len(values), device=values.device).view(-1, *[1] * (indices.ndim - 1)), indices]


def within(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(f"{prefix}."): value for name, value in tensors.items() if name.startswith(f"{prefix}.")}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": value for name, value in tensors.items()}


def write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    """All or nothing, so that a run can be killed at any moment, or share its folder with another."""
    with drafted(path) as draft:
        save_file({name: value.contiguous() for name, value in tensors.items()}, draft)


def centres(xyxy: Tensor) -> Tensor:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def extents(xyxy: Tensor) -> Tensor:
    return (xyxy[..., 2:] - xyxy[..., :2]).clamp(min=1e-4)


def around(centre: Tensor, extent: Tensor) -> Tensor:
    return torch.cat([centre - extent / 2, centre + extent / 2], -1)


def cxcywh_to_xyxy(boxes: Tensor) -> Tensor:
    return around(boxes[..., :2], boxes[..., 2:])


def grown(xyxy: Tensor, factor: float | Tensor) -> Tensor:
    return around(centres(xyxy), extents(xyxy) * factor)


def offsets(xyxy: Tensor, reference: Tensor) -> Tensor:
    """How far each edge lies from the reference's, in units of the reference's sides."""
    return (xyxy - reference) / extents(reference).tile(2)


def shifted(reference: Tensor, by: Tensor) -> Tensor:
    """The inverse of `offsets`."""
    return reference + by * extents(reference).tile(2)


def relative(xyxy: Tensor, window: Tensor) -> Tensor:
    """In the frame where `window` spans 0..1."""
    return (xyxy - window[..., :2].tile(2)) / extents(window).tile(2)


def areas(xyxy: Tensor) -> Tensor:
    extent = extents(xyxy)
    return extent[..., 0] * extent[..., 1]


def intersection(a: Tensor, b: Tensor) -> Tensor:
    width = torch.minimum(a[..., 2], b[..., 2]) - torch.maximum(a[..., 0], b[..., 0])
    height = torch.minimum(a[..., 3], b[..., 3]) - torch.maximum(a[..., 1], b[..., 1])
    return width.clamp(min=0) * height.clamp(min=0)


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = intersection(a, b)
    return shared / (areas(a) + areas(b) - shared)


def iou_matrix(a: Tensor, b: Tensor) -> Tensor:
    """... x N x M, from ... x N and ... x M boxes. Each coordinate is made contiguous, which is far quicker."""
    return iou(a[..., None, :], b.mT.contiguous().mT[..., None, :, :])
