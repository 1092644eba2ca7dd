"""Reviewers' accounts and sessions. Only hashes of passwords and session tokens are stored."""

import hashlib
import re
import secrets
import time
from contextlib import suppress

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from spi.errors import InputError
from spi.store import tables
from spi.store.database import Database
from spi.store.transaction import Store

SHORTEST_PASSWORD = 10
SESSION_SECONDS = 12 * 3600
NAME = r"[\w.@-]{1,64}"

HASHER = PasswordHasher()

# The first release's hashes are kept as `scrypt$SALT$DIGEST`, in hex, until their owners next sign in.
SCRYPT = "scrypt$"


def set_account(store: Store, name: str, password: str) -> None:
    """Make an account, or give it a new password, which ends its sessions."""
    if not re.fullmatch(NAME, name):
        raise InputError("Use only letters, digits, dots, dashes and @ in a reviewer's name.")
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(f"Choose a password of at least {SHORTEST_PASSWORD} characters.")
    store.delete(tables.accounts, name=name)
    store.add(tables.accounts, name=name, password=HASHER.hash(password))


def remove_account(store: Store, name: str) -> None:
    if not store.delete(tables.accounts, name=name):
        raise InputError(f"There is no reviewer {name}. `spi users list` shows them.")


def names(store: Store) -> list[str]:
    return sorted(account.name for account in store.rows(tables.accounts))


def sign_in(database: Database, name: str, password: str) -> str | None:
    """Return a new session's token if the password is right. An unknown name takes as long to refuse."""
    with database.reading() as store:
        account = store.row(tables.accounts, name=name) if re.fullmatch(NAME, name) else None
    if not account:
        HASHER.hash(password)
        return None
    right, token = _matches(account.password, password), secrets.token_urlsafe(32)
    outdated = right and (account.password.startswith(SCRYPT) or HASHER.check_needs_rehash(account.password))
    hashed = HASHER.hash(password) if outdated else account.password
    with database.writing() as store:
        # The account may have been closed, or given another password, in the meantime.
        right = right and bool(
            store.update(tables.accounts, {"password": hashed}, name=name, password=account.password)
        )
        store.record(name, "sign in" if right else "wrong password")
        if right:
            store.delete(
                tables.sessions,
                digest=[row.digest for row in store.rows(tables.sessions) if row.ends < time.time()],
            )
            store.add(tables.sessions, digest=_digest(token), name=name, ends=time.time() + SESSION_SECONDS)
    return token if right else None


def signed_in(store: Store, token: str) -> str | None:
    session = store.row(tables.sessions, digest=_digest(token))
    return session.name if session and session.ends > time.time() else None


def sign_out(store: Store, token: str) -> None:
    store.delete(tables.sessions, digest=_digest(token))


def _matches(hashed: str, password: str) -> bool:
    if hashed.startswith(SCRYPT):
        salt, expected = map(bytes.fromhex, hashed.split("$")[1:])
        found = hashlib.scrypt(password.encode(), salt=salt, n=2**15, r=8, p=3, maxmem=2**26)
        return secrets.compare_digest(found, expected)
    with suppress(VerificationError):
        return HASHER.verify(hashed, password)
    return False


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
