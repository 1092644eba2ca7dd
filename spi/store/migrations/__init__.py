"""Alembic's migrations. A revision's name is the store's format. Never edit one that was released."""

from pathlib import Path

from sqlalchemy import inspect

from spi.store.transaction import Store

FORMAT = 4


def stored_format(store: Store) -> int | None:
    """Return None for a database that has no store in it."""
    if not inspect(store.connection).has_table("alembic_version"):
        return None
    return int(store.connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one())


def migrate(store: Store) -> None:
    """Bring the tables to the current format, or make them, within the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": store.connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, str(FORMAT))
    if store.connection.dialect.name == "sqlite":
        # The first release looks here, and then refuses the file as newer.
        store.connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT}")
