"""A job's target reaches TVM in whichever way it was spelt."""

import pytest
import tvm

import tunedb
from tunedb.meta_schedule._job_targets import read_target


@pytest.mark.parametrize(
    ("text", "config"),
    [
        ("llvm", "llvm"),
        ("nvidia/nvidia-a100", "nvidia/nvidia-a100"),
        ('{"kind": "llvm", "num-cores": 2}', {"kind": "llvm", "num-cores": 2}),
        ("llvm -num-cores=1", {"kind": "llvm", "num-cores": 1}),
        (
            "llvm --num-cores 4 -fast-math -mattr=+avx,+fma -model='Box 7' -link-params=0",
            {
                "kind": "llvm",
                "num-cores": 4,
                "fast-math": True,
                "mattr": ["+avx", "+fma"],
                "model": "Box 7",
            },
        ),
        (
            "cuda -arch=sm_80 -host='llvm -num-cores=2'",
            {"kind": "cuda", "arch": "sm_80", "host": {"kind": "llvm", "num-cores": 2}},
        ),
    ],
)
def test_a_spelling_gives_the_target_of_its_config(text, config):
    assert str(read_target(text)) == str(tvm.target.Target(config))


def test_an_option_that_tvm_lacks_is_named():
    with pytest.raises(tunedb.InvalidArgument, match="llvm has no option 'cores'"):
        read_target("llvm -cores=4")
