"""Prometheus metrics. None is labelled by user, bank or class."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
FIT_SECONDS = (1, 2, 4, 8, 15, 30, 60, 120, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("vino_requests", "Requests answered", ["route", "status"], registry=registry)
        self.latency = Histogram(
            "vino_request_seconds", "Time to answer", ["route"], buckets=SECONDS, registry=registry
        )
        self.stages = Histogram("vino_stage_seconds", "Time by stage", ["stage"], buckets=SECONDS, registry=registry)
        self.batch = Histogram("vino_batch_size", "Windows a batch", buckets=(1, 2, 4, 8, 16, 32), registry=registry)
        self.shared_batches = Counter("vino_shared_batches", "Batches that served several jobs", registry=registry)
        self.queue_depth = Gauge("vino_queue_depth", "Jobs waiting for or using the model", registry=registry)
        self.in_flight = Gauge("vino_in_flight", "Requests admitted and not yet answered", registry=registry)
        self.pixels = Gauge("vino_pixels_held", "Decoded pixels in memory", registry=registry)
        self.rejections = Counter("vino_rejections", "Requests turned away", ["reason"], registry=registry)
        self.cache = Counter("vino_cache_lookups", "Cache lookups", ["cache", "result"], registry=registry)
        self.store_errors = Counter("vino_store_errors", "Store calls that failed", registry=registry)
        self.device_memory = Gauge("vino_device_memory_bytes", "Memory in use on the GPU", registry=registry)
        self.fits = Counter("vino_fits", "Fits of banks that ended", ["outcome"], registry=registry)
        self.fit_seconds = Histogram(
            "vino_fit_seconds", "Time a finished fit took", buckets=FIT_SECONDS, registry=registry
        )
        self.fits_running = Gauge("vino_fits_running", "Fits under way", registry=registry)
        self.model = Info("vino_model", "The weights and how they run", registry=registry)
        self.rejections.labels("overload")
        self.fits.labels("failed")

    def looked_up(self, cache: str, hit: bool) -> None:
        self.cache.labels(cache, "hit" if hit else "miss").inc()
