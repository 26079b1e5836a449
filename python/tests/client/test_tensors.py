"""Storage shapes and attached tensors, against a real server."""

import pytest

import tunedb

GEMM = ["gemm", 64, 64]


def test_a_grouped_kernel_is_described_with_a_chosen_c0(client):
    kernel = {"origin_format": "FORMAT_NCHW", "format": "FRACTAL_Z:4", "dtype": "DATA_TYPE_FLOAT"}

    assert client.describe_tensor([64, 8, 3, 3], **kernel).shape == [18, 2, 16, 16]
    assert client.describe_tensor([64, 8, 3, 3], **kernel, c0=8).shape == [36, 1, 16, 8]
    with pytest.raises(tunedb.InvalidArgument, match="c0: 12 is not a power of two"):
        client.describe_tensor([64, 8, 3, 3], **kernel, c0=12)


def test_a_tensor_is_attached_as_a_descriptor_or_as_a_shape(client):
    blocked = client.describe_tensor(
        [8, 1000], origin_format="NCHW", format="FRACTAL_NZ", dtype="float16"
    )
    plain = client.describe_tensor([64, 64], origin_dtype="float32")
    client.submit(GEMM, {}, 0.1)
    client.attach_tensors(
        GEMM,
        [
            tunedb.Tensor("a", descriptor=blocked.descriptor),
            tunedb.Tensor("b", [64, 64], "float32"),
        ],
    )

    a, b = client.workload(GEMM).tensors

    assert (a.shape, a.dtype, a.ge_format) == ([63, 1, 16, 16], "float16", "FRACTAL_NZ")
    assert (a.byte_size, a.descriptor) == (63 * 16 * 16 * 2, blocked.descriptor)
    assert (b.ge_dtype, b.byte_size, b.descriptor) == ("DT_FLOAT", 64 * 64 * 4, plain.descriptor)
