"""Each guide works as it is written, with the real tuners. Only the GPU is stood in for."""

import shutil
import sys
from pathlib import Path

import pytest

from guides import Reader, free_port, read_guide
from support import ROOT, cannot_run, environment

SERVER_IN_GUIDES = "127.0.0.1:50051"
TRAIN = Path(__file__).with_name("train.py")
OWN_ENVIRONMENT = Path(sys.prefix)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def test_sharing_tritons_tuning(folder, server):
    shutil.copy(TRAIN, folder)
    reader = Reader(folder, environment("triton"), {SERVER_IN_GUIDES: server.address})
    reader.follow(read_guide("triton-pods"))


def test_checking_an_upgrade(folder, server):
    shutil.copy(TRAIN, folder)
    (folder / "old").symlink_to(environment("triton-oldest"))
    (folder / "new").symlink_to(environment("triton"))
    reader = Reader(folder, OWN_ENVIRONMENT, {SERVER_IN_GUIDES: server.address})
    reader.follow(read_guide("upgrade"))


def test_tuning_on_a_board_and_then_shipping_the_build(folder, server):
    replacements = {SERVER_IN_GUIDES: server.address, "9190": free_port()}
    quick_start = ROOT / "python" / "tests" / "tvm" / "quick"
    reader = Reader(folder, environment("tvm"), replacements, python_path=[quick_start])
    reader.follow(read_guide("tvm-boards"))

    online, offline = read_guide("offline-build").split("## Build with no server")
    reader.follow(online)
    server.kill()
    reader.variables["TUNEDB_SERVER"] = server.address
    reader.follow(offline)


def test_provisioning_engines(folder, server):
    reader = Reader(folder, OWN_ENVIRONMENT, {SERVER_IN_GUIDES: server.address})
    reader.follow(read_guide("engine-nodes"))


def test_running_a_server_for_a_team(folder):
    if not shutil.which("openssl"):
        cannot_run("openssl is not on PATH")
    replacements = {"0.0.0.0": "127.0.0.1", "50051": free_port(), "8051": free_port()}
    Reader(folder, OWN_ENVIRONMENT, replacements).follow(read_guide("team-server"))


def test_each_guide_is_run():
    own_text = Path(__file__).read_text()
    for guide in (ROOT / "docs" / "guides").iterdir():
        assert f'read_guide("{guide.stem}")' in own_text


def test_a_guide_fails_if_it_shows_other_output(folder):
    guide = "```sh\necho 3 hits\n```\n```text\n4 …\n```\n"
    with pytest.raises(AssertionError, match="is not in"):
        Reader(folder, OWN_ENVIRONMENT, {"hits": "misses"}).follow(guide)
