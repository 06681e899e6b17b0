import statistics
import time
from collections.abc import Callable

Figure = tuple[str, float, str]
"""What was timed, the value, and its unit."""


def median_seconds(action: Callable[[], object], duration: float) -> float:
    """Of as many runs as begin within `duration`, and at least one, after one to warm up."""
    action()
    times: list[float] = []
    while not times or sum(times) < duration:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
