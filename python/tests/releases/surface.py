"""The names that programs may use: each with its positional parameters, then "*", then its keywords."""

import ast
import os
import re
import subprocess
import sys

from support import BINARY, ROOT

PACKAGE = ROOT / "python" / "tunedb"


def surface():
    names = dict(_commands("tunedb", [BINARY]))
    names.update(_commands("python -m tunedb", [sys.executable, "-m", "tunedb"]))
    for path in [*PACKAGE.glob("[!_]*.py"), *PACKAGE.glob("[!_]*/__init__.py"), PACKAGE / "__init__.py"]:
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        for name in next((ast.literal_eval(node.value) for node in _body(path) if _name(node) == "__all__"), []):
            names.update(_members(f"{module}.{name}", *_find(path, name)))
    return dict(sorted(names.items()))


def _commands(name, command):
    """A command's keywords are its flags, their listed values, and its variables."""
    wide = {**os.environ, "COLUMNS": "120"}
    text = subprocess.check_output([*command, "--help"], cwd=PACKAGE.parent, env=wide, text=True).split("\nExample")[0]
    words = set(re.findall(r"\[env:\s+(\w+)", text))
    for short, flag, about in re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)(.*?)(?=^ {2,6}-|\Z)", text, re.M | re.S):
        listed = re.findall(r"\[possible\s+values:(.*?)\]", about, re.S) + re.findall(r"^ +- (\w+)", about, re.M)
        words |= {short or flag, flag, *(f"{flag}={value}" for value in re.findall(r"\w+", " ".join(listed)))}
    yield name, ["*", *sorted(words)]
    listed = re.search(r"^(?:Commands|positional arguments|commands):\n(.*?)\n\n", text, re.M | re.S)
    indent = 2 if command[0] == BINARY else 4
    for child in re.findall(rf"^ {{{indent}}}([a-z]+) ", listed[1] if listed else "", re.M):
        if child != "help":
            yield from _commands(f"{name} {child}", [*command, child])


# The adapters cannot be imported without their tuners, so the package is read as text.
def _body(path):
    """A module's statements, with those under `if TYPE_CHECKING`."""
    nodes = ast.parse(path.read_text()).body
    return [inner for node in nodes for inner in (node.body if isinstance(node, ast.If) else [node])]


def _name(node):
    target = getattr(node, "target", None) or getattr(node, "targets", [None])[0]
    return getattr(node, "name", None) or getattr(target, "id", "")


def _find(path, name):
    """The file and the definition of a name, or None if it is not the package's."""
    for node in _body(path):
        if _name(node) == name:
            return path, node
        if isinstance(node, ast.ImportFrom) and node.level and node.module and name in map(_name, node.names):
            module = path.parents[node.level - 1].joinpath(*node.module.split("."))
            return _find(module / "__init__.py" if module.is_dir() else module.with_suffix(".py"), name)
    return None


def _members(name, path, node):
    if isinstance(node, ast.FunctionDef):
        yield name, _parameters(path, node.args)
        return
    yield name, []
    for base in getattr(node, "bases", []):
        if found := _find(path, ast.unparse(base)):
            yield from _members(name, *found)
    for member in node.body if isinstance(node, ast.ClassDef) else []:
        if re.fullmatch(r"[a-zA-Z]\w*|__\w+__", _name(member)):
            yield from _members(f"{name}.{_name(member)}", path, member)


def _parameters(path, arguments):
    keywords = [argument.arg for argument in arguments.kwonlyargs]
    if arguments.kwarg and isinstance(arguments.kwarg.annotation, ast.Subscript):
        options = _members("", *_find(path, ast.unparse(arguments.kwarg.annotation.slice)))
        keywords += [option[1:] for option, _ in options if option]
    return [*(argument.arg for argument in arguments.args if argument.arg != "self"), "*", *sorted(keywords)]
