"""Runs a guide of docs/guides as its reader would, and holds it to the output that it shows.

The blocks that are fenced as `sh` run in order, in one shell. Each line of a `text` block must be
in the output of the `sh` block before it. There, "…" stands for any text.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from support import BINARY, ROOT

END_OF_BLOCK = "-- end of block --"
BLOCK = re.compile(r"^```(sh|text)\n(.*?)^```", re.M | re.S)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read_guide(name):
    return (ROOT / "docs" / "guides" / f"{name}.md").read_text(encoding="utf-8")


class Reader:
    """Works in `folder`, with the Python of `environment`.

    `replacements` maps the addresses that a guide shows to those of the test's own servers.
    """

    def __init__(self, folder, environment, replacements, python_path=()):
        self.folder = folder
        self.replacements = replacements
        (folder / "examples").symlink_to(ROOT / "examples")
        # A wheel puts the program beside its Python. Here it finds the first Python on PATH.
        programs = [Path(BINARY).resolve().parent, environment / "bin", os.environ["PATH"]]
        modules = [*python_path, ROOT / "python", ROOT / "python" / "tests"]
        self.variables = {
            **os.environ,
            "PATH": os.pathsep.join(map(str, programs)),
            "PYTHONPATH": os.pathsep.join(map(str, modules)),
            "TRITON_CACHE_DIR": str(folder / "triton-cache"),
        }

    def follow(self, text):
        # In one pass, since a port that was put in may have the digits of one that is shown.
        addresses = re.compile("|".join(map(re.escape, self.replacements)))
        text = addresses.sub(lambda found: str(self.replacements[found[0]]), text)
        scripts, shown_outputs = [], []
        for language, block in BLOCK.findall(text):
            if language == "sh":
                scripts.append(f"{block}echo '{END_OF_BLOCK}'\n")
                shown_outputs.append("")
            else:
                shown_outputs[-1] += block
        assert any(shown_outputs)

        outputs = self._run("".join(scripts)).split(END_OF_BLOCK)
        for shown, output in zip(shown_outputs, outputs):
            for line in shown.splitlines():
                assert _has_line(output, line), f"{line!r} is not in:\n{output}"

    def _run(self, script):
        # A pipe would stay open for as long as the guide's background commands run.
        log = self.folder / "guide.log"
        with log.open("w") as output:
            shell = subprocess.Popen(
                ["bash", "-euo", "pipefail", "-c", script],
                cwd=self.folder,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            shell.wait(timeout=600)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        printed = log.read_text(encoding="utf-8")
        assert shell.returncode == 0, printed
        return printed


def _has_line(output, shown):
    def squeezed(line):
        return " ".join(line.split())

    pattern = ".*".join(map(re.escape, squeezed(shown).split("…")))
    return any(re.fullmatch(pattern, squeezed(line)) for line in output.splitlines())
