"""What the tests of both of TVM's older tuners compile and check."""

import numpy
import tvm
from tvm import relay


def dense_model():
    """A Relay model of one dense layer."""
    data = relay.var("data", shape=(8, 16))
    weights = relay.var("weights", shape=(16, 16))
    return tvm.IRModule.from_expr(relay.nn.dense(data, weights))


def assert_multiplies(kernel):
    """Checks a built product of two 16 by 16 matrices."""
    # Small whole numbers make the product exact.
    left, right = numpy.random.default_rng(1).integers(9, size=(2, 16, 16)).astype("float32")
    product = tvm.nd.array(numpy.zeros_like(left))
    kernel(tvm.nd.array(left), tvm.nd.array(right), product)
    numpy.testing.assert_array_equal(product.numpy(), left @ right)
