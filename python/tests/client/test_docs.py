"""The docs' Python blocks that need no tuner. Those that do are short forms of the examples, which the tests run."""

import re

from support import ROOT


def block(page, words):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.S)
    (found,) = [text for text in blocks if words in text]
    return found


def test_the_first_tuner_and_then_a_new_shape(server, client, capsys):
    exec(block("python.md", "local_device").replace("127.0.0.1:50051", server.address), {"measure": lambda n: 1 / n})
    assert capsys.readouterr().out == "{'tile': 32}\n"

    client.submit(["gemm", 2048, 512], {"tile": 64}, 0.5)
    exec(block("learning.md", "client.suggest("), {"client": client, "measure": lambda config: 1 / config["tile"]})
    assert client.best(["gemm", 4096, 512]).config == {"tile": 64}


def test_resources(client):
    exec(block("fleet.md", "set_resource"), {"client": client})
    assert client.external_resources() == {"yarn.io/fpga": "2"}
