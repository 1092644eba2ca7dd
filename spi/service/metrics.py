"""What Prometheus is told: counts and times, and nothing of anyone."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from spi.review.figures import counts
from spi.service.champion import Champion
from spi.store import tables
from spi.store.opening import open_store
from spi.workspace import Workspace


class Metrics:
    def __init__(self, workspace: Workspace, champion: Champion) -> None:
        self.workspace, self.registry = workspace, CollectorRegistry()
        self.requests = Counter(
            "spi_requests", "Requests answered.", ["route", "status"], registry=self.registry
        )
        self.seconds = Histogram("spi_request_seconds", "Time to answer.", ["route"], registry=self.registry)
        self.cases = Gauge("spi_cases", "Cases in the review store.", ["status"], registry=self.registry)
        self.rejected_events = Gauge(
            "spi_rejected_events", "Events that the webhook rejected.", registry=self.registry
        )
        version = Gauge("spi_model_version", "The version that is scoring, or 0.", registry=self.registry)
        version.set_function(lambda: int(champion.current.version) if champion.current else 0)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self.requests.labels(route, status).inc()
        self.seconds.labels(route).observe(seconds)

    def text(self) -> bytes:
        with open_store(self.workspace).reading() as store:
            for status, count in counts(store).items():
                self.cases.labels(status).set(count)
            self.rejected_events.set(store.count(tables.rejected_events))
        return generate_latest(self.registry)
