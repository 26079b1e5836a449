"""Reads a job's target in any spelling that the server takes. TVM refuses options as words."""

from __future__ import annotations

import json
import shlex
from typing import Any

import tvm

from .. import InvalidArgument

# Older logs have these. They say nothing of the hardware, and TVM does not know them.
_OLD_OPTIONS = ("link-params", "system-lib", "runtime")


def read_target(text: str) -> Any:
    """Takes a tag, a JSON object, or a kind and its options, as in `llvm -num-cores=4`."""
    return tvm.target.Target(_config(text))


def _config(text: str) -> Any:
    if text.lstrip().startswith("{"):
        return json.loads(text)
    kind, *words = _split(text)
    if not words:
        return kind
    types = tvm.target.TargetKind.options_from_name(kind)
    config = {"kind": kind}
    for name, value in _options(words).items():
        if name in types:
            config[name] = _typed(value, types[name])
        elif name not in _OLD_OPTIONS:
            raise InvalidArgument(f"target: this TVM's {kind} has no option {name!r}")
    return config


def _split(text: str) -> list[str]:
    """Only single quotes group words."""
    lexer = shlex.shlex(text, posix=True)
    lexer.quotes = lexer.escapedquotes = "'"
    lexer.commenters = ""
    lexer.whitespace_split = True
    return list(lexer)


def _options(words: list[str]) -> dict[str, str]:
    """Each is `-name=value`, `-name value`, or a bare `-name`, which stands for 1."""
    options = {}
    name = ""
    for word in words:
        if word.startswith("-"):
            name, _, value = word.lstrip("-").partition("=")
            # That is how TVM spelt the triple before 2020.
            name = "mtriple" if name == "target" else name
            options[name] = value or "1"
        else:
            options[name] = word
    return options


def _typed(value: str, type_name: str) -> Any:
    if type_name == "bool":
        return value.lower() not in ("0", "false")
    if type_name == "int":
        return int(value)
    if type_name.startswith("Array"):
        return value.split(",")
    if type_name.endswith("Target"):
        return _config(value)
    return value
