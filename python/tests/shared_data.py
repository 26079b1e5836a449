"""Finds the real tuning files beside the checkout. They are other people's, so it lacks them."""

import pytest

from support import ROOT, cannot_run

FOLDER = ROOT.parent / "shared"


def shared(path):
    if not FOLDER.exists():
        pytest.skip("../shared, with other people's tuning files, is not there")
    if not (FOLDER / path).exists():
        cannot_run(f"../shared/{path} is missing")
    return FOLDER / path
