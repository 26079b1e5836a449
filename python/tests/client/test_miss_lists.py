"""Lists of untuned shapes, in and out."""

import pytest

import tunedb
from support import DATA

LIST = DATA / "aiter" / "a8w8_blockscale_untuned_gemm.csv"


def test_a_list_becomes_misses_and_the_misses_a_list(client, tmp_path):
    assert client.export_misses(tmp_path / "none.csv", "aiter") == {}
    client.import_log(DATA / "aiter" / "a8w8_blockscale_tuned_gemm.csv")

    imported = client.import_log(LIST, device="gfx942_304")

    assert (imported.added, imported.misses, imported.already_tuned) == (0, 2, 1)
    written = tmp_path / "todo" / LIST.name
    assert client.export_misses(f"{tmp_path}/todo/", "aiter") == {str(written): 2}
    assert sorted(written.read_text().split()) == ["32,640,2048", "512,640,2048", "M,N,K"]
    assert client.export_misses(written, "aiter", top=1) == {str(written): 1}
    assert client.export_misses(written, "aiter", device="other") == {}
    assert not (tmp_path / "none.csv").exists()


def test_several_lists_need_a_folder_and_a_tuner_that_takes_them(client, tmp_path):
    client.import_log(LIST)
    client.best(["a8w8_tuned_gemm", {"M": 1, "N": 8, "K": 8}], tuner="aiter")
    path = tmp_path / "one.csv"

    with pytest.raises(tunedb.InvalidArgument, match="several lists"):
        client.export_misses(path, "aiter")
    with pytest.raises(tunedb.InvalidArgument, match="no list of shapes"):
        client.export_misses(path, "autotvm")
    assert client.export_misses(path, "aiter", name="a8w8_tuned_gemm") == {str(path): 1}
    assert path.read_text() == "M,N,K,q_dtype_w\n1,8,8,torch.int8\n"
