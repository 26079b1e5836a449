"""Reads a released SQLite database without changing it."""

import sqlite3
from contextlib import closing


def column(database, sql):
    """The values of a query that selects one column."""
    with closing(sqlite3.connect(f"file:{database}?immutable=1", uri=True)) as connection:
        return [value for (value,) in connection.execute(sql)]


def empty_tables(database):
    """A table without rows proves nothing about how a later build reads it."""
    tables = column(database, "SELECT name FROM sqlite_master WHERE type = 'table'")
    return [table for table in tables if column(database, f"SELECT count(*) FROM {table}") == [0]]
