"""The docs' Python blocks that need no tuner. The others are short forms of tested examples."""

import tunedb
from support import docs_block


def test_the_readmes_tuner(server):
    three_lines = docs_block("../README.md", "submit").replace("127.0.0.1:50051", server.address)
    names = {"tunedb": tunedb, "measure": lambda tile: 1 / tile}
    exec(three_lines, names)
    assert names["db"].best(["gemm", 512]).config == {"tile": 32}


def test_the_first_tuner_and_then_a_new_shape(server, client, capsys):
    first_tuner = docs_block("python.md", "local_device").replace("127.0.0.1:50051", server.address)
    exec(first_tuner, {"measure": lambda tile: 1 / tile})
    assert capsys.readouterr().out == "{'tile': 32}\n"

    client.submit(["gemm", 2048, 512], {"tile": 64}, 0.5)
    new_shape = docs_block("learning.md", "client.suggest(")
    exec(new_shape, {"client": client, "measure": lambda config: 1 / config["tile"]})
    assert client.best(["gemm", 4096, 512]).config == {"tile": 64}


def test_resources(client):
    exec(docs_block("fleet.md", "set_resource"), {"client": client})
    assert client.external_resources() == {"yarn.io/fpga": "2"}
