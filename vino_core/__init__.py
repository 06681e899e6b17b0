"""Visual-prompt detection as a library.

detector = Detector()
detector.add("tray.jpg", "washer", [[120, 80, 160, 118]])
for label_id, score, box in detector.detect("another-tray.jpg"):
    print(detector.labels[label_id], score, box)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vino_core.data.masks import Mask
    from vino_core.detections import Detections
    from vino_core.detector import Detector
    from vino_core.errors import InputError

__all__ = ["Detections", "Detector", "InputError", "Mask"]
_HOMES = {"Detections": "detections", "Detector": "detector", "InputError": "errors", "Mask": "data.masks"}


def __getattr__(name: str) -> object:
    """Names load on first use, so that the light modules can be imported without torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'vino_core' has no attribute {name!r}")
    return getattr(import_module(f"vino_core.{_HOMES[name]}"), name)
