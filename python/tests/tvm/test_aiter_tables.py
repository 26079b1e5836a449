"""pandas, with which aiter reads its tables, finds each winner of an export by its key.

aiter itself needs a GPU. This environment is the one that has pandas.
"""

import pandas as pd
import pytest

from shared_data import shared

GEMM = ["gfx", "cu_num", "M", "N", "K"]
MOE = ["cu_num", "token", "model_dim", "inter_dim", "expert", "topk", "act_type", "dtype"]
MOE += ["q_dtype_a", "q_dtype_w", "q_type", "use_g1u1", "doweight_stage1"]
# For each family, its key columns and the files that have its rows.
FAMILIES = {
    "a8w8_tuned_gemm": ([*GEMM, "q_dtype_w"], ["a8w8_tuned_gemm"]),
    "a8w8_blockscale_tuned_gemm": (GEMM, ["a8w8_blockscale_tuned_gemm_qwen3_235b"]),
    "a8w8_blockscale_bpreshuffle_tuned_gemm": (GEMM, ["a8w8_blockscale_bpreshuffle_tuned_gemm"]),
    "bf16_tuned_gemm": ([*GEMM, "bias", "dtype", "outdtype"], ["gptoss_bf16_tuned_gemm"]),
    "tuned_fmoe": (MOE, ["glm5_fp4_tuned_fmoe", "minimax_m25_fp4_tuned_fmoe"]),
    "tuned_fhmoe": (MOE, ["tuned_fhmoe"]),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_pandas_reads_an_export_as_it_reads_the_files_that_went_in(server, tmp_path, family):
    keys, names = FAMILIES[family]
    paths = [shared(f"data/aiter/{name}.csv") for name in names]
    server.cli("import", *paths)
    server.cli("export", "--format", "aiter", "-o", f"{tmp_path}/node/")

    exported = pd.read_csv(tmp_path / "node" / f"{family}.csv").set_index(keys)

    assert exported.index.is_unique
    own_tables = [pd.read_csv(path).set_index(keys) for path in paths]
    assert len(exported) == sum(map(len, own_tables))
    for own in own_tables:
        pd.testing.assert_frame_equal(exported.loc[own.index, own.columns], own)
    # A flag that is NaN would count as set.
    assert not exported.drop(columns="_tag", errors="ignore").isna().any(axis=None)
