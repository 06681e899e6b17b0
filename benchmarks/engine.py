from functools import partial

from benchmarks import workloads
from benchmarks.timing import milliseconds
from vino_cli.common import print_table, read_settings
from vino_core.data.images import load_picture
from vino_core.detections import Options
from vino_core.detector import Detector
from vino_core.engine import Engine


def engine(repeats: int = 5) -> None:
    """Images a second through the model alone, at batch 1 and at its full batch. VINO_DEVICE=cuda times a GPU."""
    settings = read_settings()
    model = Engine.load(settings.weights, settings.device, settings.precision)
    detector, picture = Detector(engine=model), load_picture(workloads.jpeg((640, 505)))
    detector.add(workloads.PHOTO, "coin", workloads.COINS)
    detector.prepare()

    def run(batch: int) -> None:
        jobs = [model.detect(picture, detector.prepare(), Options("fast")) for _ in range(batch)]  # type: ignore[arg-type]
        for job, features in zip(jobs, model.encode([next(job)[0] for job in jobs]), strict=True):
            try:
                job.send([features])
            except StopIteration:
                continue

    times = {batch: milliseconds(partial(run, batch), repeats) for batch in (1, model.batch_size)}
    rows: list[list[object]] = [[batch, f"{ms:.1f}", f"{1000 * batch / ms:.1f}"] for batch, ms in times.items()]
    print_table([f"batch ({model.runtime})", "ms", "images a second"], rows)
