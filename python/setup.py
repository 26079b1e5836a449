"""Gives the package the crate's version. All else about it is in pyproject.toml."""

import re
from pathlib import Path

from setuptools import setup

HERE = Path(__file__).resolve().parent


def version() -> str:
    # A source archive has no crate beside it, and states the version that it was made with.
    stated = HERE / "PKG-INFO"
    source = stated if stated.exists() else HERE.parent / "Cargo.toml"
    text = source.read_text(encoding="utf-8")
    versions: list[str] = re.findall(r'^(?:Version: |version = ")([^"\n]+)', text, re.M)
    return versions[0]


setup(version=version())
