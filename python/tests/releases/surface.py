"""The names that programs may use: commands with their flags, and the package's public names.

Each name maps to its positional parameters, then "*", then its keywords. One that cannot be called
maps to an empty list.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import griffe

from support import BINARY, ROOT

PYTHON = ROOT / "python"
POSITIONAL = (griffe.ParameterKind.positional_only, griffe.ParameterKind.positional_or_keyword)

# An option in a command's help: its short flag, its long flag, and its text up to the next option.
OPTION = re.compile(r"^ {2,6}(?:(-\w), )?(--[\w-]+)(.*?)(?=^ {2,6}-|\Z)", re.M | re.S)
SUBCOMMANDS = re.compile(r"^(?:Commands|positional arguments|commands):\n(.*?)\n\n", re.M | re.S)


def surface():
    names = dict(_commands("tunedb", [BINARY], indent=2))
    names.update(_commands("python -m tunedb", [sys.executable, "-m", "tunedb"], indent=4))
    names.update(_python_names())
    return dict(sorted(names.items()))


def _commands(name, command, indent):
    """A command and those below it. Its help lists them `indent` spaces in."""
    text = _help(command)
    yield name, ["*", *sorted(_keywords(text))]
    section = SUBCOMMANDS.search(text)
    if section:
        for child in re.findall(rf"^ {{{indent}}}([a-z]+) ", section[1], re.M):
            if child != "help":
                yield from _commands(f"{name} {child}", [*command, child], indent)


def _help(command):
    # The binary hands some commands to the `python3` on PATH, which needs the package.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "COLUMNS": "120", "PATH": path, "PYTHONPATH": str(PYTHON)}
    text = subprocess.check_output([*command, "--help"], cwd=PYTHON, env=environment, text=True)
    return text.partition("\nExample")[0]


def _keywords(help_text):
    """A command's flags, each listed value as `--flag=value`, and its environment variables."""
    keywords = set(re.findall(r"\[env:\s+(\w+)", help_text))
    for short_flag, flag, description in OPTION.findall(help_text):
        keywords.add(flag)
        if short_flag:
            keywords.add(short_flag)
        keywords.update(f"{flag}={value}" for value in _listed_values(description))
    return keywords


def _listed_values(description):
    in_one_line = re.findall(r"\[possible\s+values:(.*?)\]", description, re.S)
    as_bullets = re.findall(r"^ +- (\w+)", description, re.M)
    return re.findall(r"\w+", " ".join(in_one_line + as_bullets))


def _python_names():
    # The adapters cannot be imported without their tuners, so griffe reads them as text.
    package = griffe.load("tunedb", search_paths=[PYTHON], allow_inspection=False)
    adapters = [module for name, module in package.modules.items() if not name.startswith("_")]
    for module in [package, *adapters]:
        for name in module.exports or ():
            yield from _with_members(f"{module.path}.{name}", module[str(name)])


def _with_members(name, definition):
    if definition.is_alias:
        definition = definition.final_target
    yield name, _parameters(definition)
    if definition.is_class:
        for member_name, member in definition.all_members.items():
            # Programs read a reply's fields by name, so their order is not promised.
            is_generated = member_name == "__init__" and "dataclass" in definition.labels
            is_special = member.is_special and member_name != "__setstate__"
            is_public = is_special or not member_name.startswith("_")
            if is_public and not is_generated:
                yield from _with_members(f"{name}.{member_name}", member)


def _parameters(definition):
    if "property" in definition.labels:
        return ["*"]
    function = _function_behind(definition)
    if function is None:
        return []
    parameters = list(function.parameters)
    if definition.parent.is_class and "staticmethod" not in function.labels:
        del parameters[0]

    positional = [parameter.name for parameter in parameters if parameter.kind in POSITIONAL]
    keywords = []
    for parameter in parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only:
            keywords.append(parameter.name)
        elif parameter.kind is griffe.ParameterKind.var_keyword:
            keywords += _unpacked_keywords(parameter)
    return [*positional, "*", *sorted(keywords)]


def _function_behind(definition):
    """The function itself, or the one that a class binds with `name = module.function`."""
    if definition.is_function:
        return definition
    if definition.is_attribute and isinstance(definition.value, griffe.ExprAttribute):
        path = definition.value.canonical_path
        if "class-attribute" in definition.labels and path.startswith("tunedb."):
            return _function_behind(definition.modules_collection[path])
    return None


def _unpacked_keywords(parameter):
    """The keys of `**keywords: Unpack[SomeTypedDict]`, with those that it inherits."""
    if not isinstance(parameter.annotation, griffe.ExprSubscript):
        return []
    typed_dict = parameter.function.modules_collection[parameter.annotation.slice.canonical_path]
    return list(typed_dict.all_members)
