"""The plain values that imports and exports return."""

from __future__ import annotations

from dataclasses import dataclass, field

from ._values import _load_older_pickle


@dataclass(frozen=True)
class Problem:
    """Something in a file that was not stored. Line 0 means the whole file."""

    line: int
    reason: str


@dataclass(frozen=True)
class Imported:
    """What an import did. `problems` holds at most the first 1000 refusals."""

    added: int
    duplicates: int
    relabelled: int
    refused: int
    problems: list[Problem]
    warnings: list[str]
    unrecognized: bool
    revision: int
    misses: int = 0
    """How many shapes of a list of untuned shapes are misses now."""
    already_tuned: int = 0
    """How many rows of such a list have a winner."""


@dataclass(frozen=True)
class Exported:
    """What an export wrote. The fields after `revision` are empty unless it filled a folder."""

    paths: list[str]
    records: int
    warnings: list[str]
    revision: int
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that make the tuner read the folder."""
    advice: list[str] = field(default_factory=list)
    """What else to do so that the tuner reads it."""
    borrowed: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each path that has borrowed configs, how many each other device has lent."""
    removed: list[str] = field(default_factory=list)
    """The files that were removed, since each of their configs is banned or failing."""

    __setstate__ = _load_older_pickle
