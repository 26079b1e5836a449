"""Saves each TVM process the 25 seconds of registering tensor intrinsics, which go unused here."""

import sys
import types

sys.modules["tvm.s_tir.tensor_intrin"] = types.ModuleType("tvm.s_tir.tensor_intrin")
