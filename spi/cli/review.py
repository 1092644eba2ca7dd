"""`spi serve`, `spi users` and `spi review`: the service, its accounts and its records."""

import os
import socket
import sys
from typing import Annotated

from typer import Argument, Option, Typer, prompt

from spi.cli.common import Json, listen, note, open_review, show, table
from spi.errors import StoreError, TransientError
from spi.processes import user_name
from spi.workspace import Workspace

users = Typer(help="Reviewers' accounts.", no_args_is_help=True)
app = Typer(help="The queue's figures, the audit log and the reviewed labels.", no_args_is_help=True)

Name = Annotated[str, Argument(help="The name to sign in with.", show_default=False)]

FIGURES = {
    "opened": "opened",
    "decided": "decided",
    "backlog": "backlog",
    "oldest_hours": "oldest, hours",
    "median_hours_to_verdict": "hours to a verdict",
    "precision": "precision",
}
MISSED = "Random checks: {confirmed} of {sampled} confirmed, so at most {at_most:.1%} of the unflagged (95%)."


def serve(
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    host: Annotated[str, Option(help="Anything but loopback belongs behind a proxy with TLS.")] = "127.0.0.1",
) -> None:
    """Serve the scoring API and the review page, until stopped."""
    # A request's tables are too small to gain from Polars' threads, and the pages need the other cores.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    workspace = Workspace.open()
    workspace.settings()
    try:
        open_review()
    except (StoreError, TransientError) as error:
        note(f"{error} Until then only /v1/score works, and /health says why.")
    listener = listen(port, host)
    # Small answers would otherwise wait 40 ms for the caller to acknowledge their headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Review at http://{host}:{port}, with an account from `spi users add NAME`. Stop with Ctrl-C.")
    print("The API is described at /docs. Its token is SPI_API_TOKEN, or else in review/api-token.", flush=True)
    from spi.service.app import serve

    serve(workspace, listener)


@users.command("add")
def add_user(name: Name) -> None:
    """Make an account, or set its password. The password is asked for, or read from a pipe."""
    from spi.review.accounts import set_account

    _, database = open_review()
    if sys.stdin.isatty():
        password = prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    with database.writing() as store:
        set_account(store, name, password)
        store.record(user_name(), f"set account {name}")
    print(f"{name} can sign in. Next: spi serve")


@users.command("remove")
def remove_user(name: Name) -> None:
    """Close an account and its sessions. Its decisions stay."""
    from spi.review.accounts import remove_account

    with open_review()[1].writing() as store:
        remove_account(store, name)
        store.record(user_name(), f"remove account {name}")
    print(f"{name} can no longer sign in.")


@users.command("list")
def list_users(as_json: Json = False) -> None:
    """Show who can sign in."""
    from spi.review.accounts import names

    with open_review()[1].reading() as store:
        found = names(store)
    show({"users": found}, "\n".join(found) or "There is no account yet. Next: spi users add NAME", as_json)


@app.command()
def status(as_json: Json = False) -> None:
    """Show the backlog, the time to a verdict, precision and the estimated misses, by week and by model."""
    from spi.review.figures import figures

    with open_review()[1].reading() as store:
        found = figures(store)
    tables = [table(["status", "cases"], list(found["cases"].items()))]
    for by in ("week", "model"):
        rows = [
            [row[by], *map(row.get, FIGURES), (row["missed"] or {}).get("share")] for row in found[f"by_{by}"]
        ]
        tables += [table([by, *FIGURES.values(), "missed"], rows)] * bool(rows)
    show(found, "\n\n".join(tables), as_json)
    if found["rejected_events"]:
        note(f"Events that the webhook rejected: {found['rejected_events']:,}. See `spi events rejected`.")
    if found["missed"]:
        note(MISSED.format(**found["missed"]))
    note("Next: spi serve to review the open cases, or spi train to learn from the decided ones")


@app.command()
def log(as_json: Json = False) -> None:
    """Show the audit log. It has what happened to each case, and every sign-in, hold and erasure."""
    from spi.store.cases import audit_log

    columns = ["at", "who", "action", "case", "author", "source"]
    with open_review()[1].reading() as store:
        entries = [
            {name: getattr(row, name) for name in columns}
            | ({"author": "(erased or expired)"} if row.person and not row.author else {})
            for row in audit_log(store)
        ]
    show({"entries": entries}, table(columns, [list(row.values()) for row in entries]), as_json)


@app.command()
def reset() -> None:
    """Start an empty store in place of one that is lost. Its cases, holds and accounts are gone."""
    from spi.store.opening import reset_store

    reset_store(Workspace.open())
    open_review()
    print("The store is new and empty. Labels in data/chats are kept. Set any holds again before chat expires.")


@app.command()
def join() -> None:
    """Share another workspace's PostgreSQL store. This workspace's retention and models then apply to it."""
    from spi.store.opening import join_store

    join_store(Workspace.open())
    _, database = open_review()
    with database.writing() as store:
        store.record(user_name(), "join store")
    print(f"This workspace now shares the store {database.name}.")


@app.command()
def labels(as_json: Json = False) -> None:
    """Write the decisions and answers into data/, for a plain `dvc repro`. `spi train` does this by itself."""
    from spi.review.feedback import write_feedback
    from spi.review.teaching import write_answers

    workspace, _ = open_review()
    with workspace.lock("workspace"):
        counts = write_feedback(workspace)
        write_answers(workspace)
    show(
        counts,
        "Wrote {confirmed:,} confirmed and {dismissed:,} dismissed. Next: spi train".format(**counts),
        as_json,
    )
