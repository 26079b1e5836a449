"""Finds the real tuning files beside the checkout, which are other people's and so are not in it."""

import os

import pytest

from support import ROOT


def shared(path):
    found = ROOT.parent / "shared" / path
    if not found.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"../shared/{path} is missing")
    return found
