"""A program that prints the names of the GPUs that CUDA shows it, as a JSON list.

It runs in a process of its own, since one that has started CUDA cannot use it after a fork. It
fails if the driver cannot be asked.
"""

from __future__ import annotations

import ctypes
import json

_NO_DEVICE = 100
_NAME_BYTES = 256


def _names() -> list[str]:
    driver = ctypes.CDLL("libcuda.so.1")
    status = driver.cuInit(0)
    if status == _NO_DEVICE:
        return []
    _check(status)
    count = ctypes.c_int()
    _check(driver.cuDeviceGetCount(ctypes.byref(count)))
    names = []
    for index in range(count.value):
        device = ctypes.c_int()
        _check(driver.cuDeviceGet(ctypes.byref(device), index))
        name = ctypes.create_string_buffer(_NAME_BYTES)
        _check(driver.cuDeviceGetName(name, _NAME_BYTES, device))
        names.append(name.value.decode(errors="replace"))
    return names


def _check(status: int) -> None:
    if status:
        raise SystemExit(f"CUDA error {status}")


if __name__ == "__main__":
    print(json.dumps(_names()))
