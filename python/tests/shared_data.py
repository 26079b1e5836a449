"""Finds the real tuning files beside the checkout. They are other people's, so it lacks them."""

from support import ROOT, cannot_run


def shared(path):
    found = ROOT.parent / "shared" / path
    if not found.exists():
        cannot_run(f"../shared/{path} is missing")
    return found
