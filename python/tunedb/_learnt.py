"""Exists only so that pickles made by release 1 still load: they name these classes here."""

from ._learning_values import DimensionProfile, KnobProfile, Profile, Suggestion, Suggestions

__all__ = ["DimensionProfile", "KnobProfile", "Profile", "Suggestion", "Suggestions"]
