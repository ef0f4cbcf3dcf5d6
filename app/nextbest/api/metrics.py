"""Prometheus metrics. All but the ask latency describe the whole deployment, not one replica."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector

from nextbest.store.database import Database
from nextbest.studies.activity import read_activity
from nextbest.studies.jobs import Workers

ASK_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Metrics(Collector):
    def __init__(self, database: Database, workers: Workers) -> None:
        self._database = database
        self._workers = workers
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self.ask_seconds = Histogram(
            "nextbest_ask_seconds",
            "Time from an ask's arrival at this replica to its first reply.",
            buckets=ASK_SECONDS,
            registry=self._registry,
        )

    def as_text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        now = read_activity(self._database)
        yield GaugeMetricFamily("nextbest_queue_depth", "Jobs that wait.", now.open_jobs)
        yield GaugeMetricFamily("nextbest_workers", "Live workers.", self._workers.count_alive())
        yield SummaryMetricFamily(
            "nextbest_fit_seconds", "Time spent fitting hyperparameters.", now.fits, now.fit_seconds
        )
        yield CounterMetricFamily(
            "nextbest_fallbacks", "Suggestions made without the model.", now.fallbacks
        )
        trials = GaugeMetricFamily("nextbest_trials", "Trials in all studies.", labels=["status"])
        for status, count in now.trials.items():
            trials.add_metric([status], count)
        yield trials
