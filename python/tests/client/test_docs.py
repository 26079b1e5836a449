"""The docs' Python blocks that need no tuner. The others are short forms of tested examples."""

import re

from support import ROOT


def block(page, words):
    """The page's one Python block that contains `words`."""
    markdown = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", markdown, re.S)
    (found,) = [text for text in blocks if words in text]
    return found


def test_the_first_tuner_and_then_a_new_shape(server, client, capsys):
    first_tuner = block("python.md", "local_device").replace("127.0.0.1:50051", server.address)
    exec(first_tuner, {"measure": lambda tile: 1 / tile})
    assert capsys.readouterr().out == "{'tile': 32}\n"

    client.submit(["gemm", 2048, 512], {"tile": 64}, 0.5)
    new_shape = block("learning.md", "client.suggest(")
    exec(new_shape, {"client": client, "measure": lambda config: 1 / config["tile"]})
    assert client.best(["gemm", 4096, 512]).config == {"tile": 64}


def test_resources(client):
    exec(block("fleet.md", "set_resource"), {"client": client})
    assert client.external_resources() == {"yarn.io/fpga": "2"}
