import statistics
import time
from collections.abc import Callable


def milliseconds(action: Callable[[], object], repeats: int) -> float:
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[1:])
