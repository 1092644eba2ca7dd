"""Delivering the event feed to a webhook: at least once, in order, and signed as Standard Webhooks specifies.

A post has counts, causes and cases' numbers, and never chat text or a person's id.
"""

import base64
import hmac
import json
import os
import secrets
import sys
import time
import uuid
from collections.abc import Collection
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

from spi.errors import InputError, SpiError, TransientError
from spi.files import kept_secret, write_secret
from spi.store import events, tables
from spi.store.database import Database
from spi.store.opening import has_store, open_store
from spi.store.shared_settings import synchronize_setting
from spi.store.transaction import Row, now
from spi.workspace import Workspace

# Facts: the id of the last event that was accepted or rejected, and the Unix time from `Retry-After`.
DELIVERED = "delivered"
RETRY_TIME = "webhook retry time"

TIMEOUT = 10
MAX_RETRY_AFTER_SECONDS = 86_400

# These 4xx statuses ask for a retry. Any other rejects the event itself.
RETRY_STATUSES = (408, 425, 429)

TEXTS = {
    "case.opened": "Case {case} is open.",
    "case.reopened": "Case {case} is open again.",
    "case.decided": "Case {case} is {verdict}.",
    "case.undone": "The verdict on case {case} was undone.",
    "case.withdrawn": "Case {case} was withdrawn.",
}


class WebhookResponse(NamedTuple):
    status: int
    retry_after: str | None

    @property
    def is_accepted(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_rejected(self) -> bool:
        return 400 <= self.status < 500 and self.status not in RETRY_STATUSES and not self.retry_after


def notify(workspace: Workspace, kind: str, text: str, **facts: object) -> None:
    """Add an event that is of no case. Without a sound store, it is posted once, past the feed."""
    with suppress(SpiError):
        if has_store(workspace) or address():
            with open_store(workspace).writing() as store:
                events.emit(store, kind, None, None, text=text, **facts)
        return
    with suppress(SpiError), httpx.Client(timeout=TIMEOUT) as client:
        if address():
            _post(
                client,
                _decode_secret(_get_local_secret(workspace)),
                uuid.uuid4().hex,
                _payload(None, kind, now(), {"text": text, **facts}),
            )


def deliver(workspace: Workspace) -> int:
    """Post what is waiting, unless another process is doing so. Return how many events were accepted."""
    if not address() or not has_store(workspace):
        return 0
    database = open_store(workspace)
    if not _get_next_event(database):
        return 0
    accepted_count = 0
    with database.try_delivery_lock() as has_lock:
        if not has_lock:
            return 0
        key = _get_signing_key(workspace)
        with httpx.Client(timeout=TIMEOUT) as client:
            while event := _get_next_event(database):
                accepted_count += _deliver_event(database, client, key, event)
    return accepted_count


def resend(workspace: Workspace, event_ids: Collection[int]) -> tuple[int, int]:
    """Post rejected events again: those in `event_ids`, or all. Return the accepted and rejected counts."""
    if not address():
        raise InputError("Set SPI_WEBHOOK_URL to the receiver that the events are for.")
    database = open_store(workspace)
    with database.reading() as store:
        rejected = {event.id: event for event in events.list_rejected(store)}
    if unknown_ids := set(event_ids) - rejected.keys():
        raise InputError(
            f"Event {min(unknown_ids)} was not rejected. `spi events rejected` lists those that were."
        )
    key = _get_signing_key(workspace)
    with httpx.Client(timeout=TIMEOUT) as client:
        outcomes = [
            _deliver_event(database, client, key, rejected[event_id])
            for event_id in sorted(set(event_ids) or rejected)
        ]
    return outcomes.count(True), outcomes.count(False)


def address() -> str | None:
    """It often holds a secret, so it comes from the environment and stays out of errors."""
    return os.environ.get("SPI_WEBHOOK_URL", "").strip() or None


def signature(key: bytes, name: str, moment: int, body: bytes) -> str:
    return "v1," + base64.b64encode(hmac.digest(key, f"{name}.{moment}.".encode() + body, "sha256")).decode()


def _payload(number: int | None, kind: str, at: str, facts: dict[str, Any]) -> dict[str, Any]:
    """`type`, `timestamp` and `data` are the standard's. The rest is flat, and a chat tool shows its `text`."""
    text = facts.get("text") or TEXTS[kind].format(**facts)
    return {
        "id": number,
        "type": kind,
        "timestamp": at,
        "data": facts,
        **facts,
        "event": kind,
        "text": f"spi: {text}",
    }


def _get_next_event(database: Database) -> Row | None:
    """Return None if no event is waiting, or the receiver's `Retry-After` has not passed."""
    with database.reading() as store:
        if time.time() < float(store.fact(RETRY_TIME) or 0):
            return None
        return next(iter(events.after(store, int(store.fact(DELIVERED) or 0), 1)), None)


def _deliver_event(database: Database, client: httpx.Client, key: bytes, event: Row) -> bool:
    """Return whether the event was accepted. One that is rejected goes to the dead-letter queue."""
    webhook_response = _post(client, key, event.key, _payload(event.id, event.type, event.at, event.facts))
    if not (webhook_response.is_accepted or webhook_response.is_rejected):
        message = f"The webhook in SPI_WEBHOOK_URL answered {webhook_response.status}. Its events are kept."
        if delay := _parse_retry_after(webhook_response.retry_after):
            with database.writing() as store:
                store.set_fact(RETRY_TIME, str(time.time() + delay))
            message += f" It asked to be tried again in {delay:.0f} seconds."
        raise TransientError(message) if webhook_response.status >= 400 else SpiError(message)
    with database.writing() as store:
        store.set_fact(DELIVERED, str(max(event.id, int(store.fact(DELIVERED) or 0))))
        store.delete(tables.rejected_events, event=event.id)
        if webhook_response.is_rejected:
            store.add(tables.rejected_events, event=event.id, status=webhook_response.status, at=now())
    if webhook_response.is_rejected:
        print(
            f"The webhook answered event {event.id} with {webhook_response.status}, so it is set aside. "
            f"To try again: spi events resend {event.id}",
            file=sys.stderr,
        )
    return webhook_response.is_accepted


def _parse_retry_after(header: str | None) -> float:
    """Return the delay in seconds from a number of seconds or an HTTP date, or 0 if it is neither."""
    if not header:
        return 0
    try:
        delay = int(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0
    return max(0, min(delay, MAX_RETRY_AFTER_SECONDS))


def _post(client: httpx.Client, key: bytes, name: str, payload: dict[str, Any]) -> WebhookResponse:
    body, moment, name = json.dumps(payload).encode(), int(time.time()), f"msg_{name}"
    headers = {
        "content-type": "application/json",
        "webhook-id": name,
        "webhook-timestamp": str(moment),
        "webhook-signature": signature(key, name, moment, body),
    }
    try:
        # The answer's body is not read, since a receiver could send it for ever.
        with client.stream("POST", address() or "", content=body, headers=headers) as response:
            return WebhookResponse(response.status_code, response.headers.get("retry-after"))
    except httpx.TransportError, httpx.InvalidURL:
        raise TransientError(
            "The webhook in SPI_WEBHOOK_URL could not be reached. Its events are kept."
        ) from None


def _get_signing_key(workspace: Workspace) -> bytes:
    """Workspaces that share a store sign with one secret, unless one sets its own in the environment."""
    local_secret = _get_local_secret(workspace)
    local_key = _decode_secret(local_secret)
    shared_secret = synchronize_setting(workspace, "webhook-secret", local_secret)
    if shared_secret == local_secret or "SPI_WEBHOOK_SECRET" in os.environ:
        return local_key
    # Operators read the secret from this file.
    write_secret(workspace.review / "webhook-secret", shared_secret)
    # Synchronized now, since later the new file would look like an edit that replaces a newer secret.
    return _decode_secret(synchronize_setting(workspace, "webhook-secret", shared_secret))


def _get_local_secret(workspace: Workspace) -> str:
    if (secret := os.environ.get("SPI_WEBHOOK_SECRET")) is not None:
        return secret.strip()
    new_secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    return kept_secret(workspace.review / "webhook-secret", new_secret)


def _decode_secret(secret: str) -> bytes:
    with suppress(ValueError):
        if key := base64.b64decode(secret.removeprefix("whsec_"), validate=True):
            return key
    raise InputError(
        "The webhook's secret must be whsec_ and then a non-empty key in base64. No event was posted. "
        "Check SPI_WEBHOOK_SECRET, or review/webhook-secret if that is not set."
    )
