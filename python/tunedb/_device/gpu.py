"""Names the GPUs that this process may use, in the order in which its runtime numbers them.

The vendors' tools list every card of the machine, so the variables that hide cards are applied
here. An empty name stands for a card that cannot be named.
"""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from .._errors import report
from . import probes

_CUDA_VISIBLE = "CUDA_VISIBLE_DEVICES"
_HIP_VISIBLE = "HIP_VISIBLE_DEVICES"
_ROCR_VISIBLE = "ROCR_VISIBLE_DEVICES"

# What AMD's tools print for a card that their tables lack. Many models share each.
_NO_NAME = re.compile(r"N/A|0x[0-9a-f]+|unknown", re.IGNORECASE)


class _Card(NamedTuple):
    name: str
    uuid: str


def visible_names() -> list[str]:
    return (
        _nvidia()
        or _amd()
        or probes.values("Chipset Model", probes.output("system_profiler", "SPDisplaysDataType"))
    )


def describe_visibility() -> str:
    """For an error's message: the variables that hide cards, if any is set."""
    variables = (_CUDA_VISIBLE, _HIP_VISIBLE, _ROCR_VISIBLE)
    settings = [f"{name}={os.environ[name]!r}" for name in variables if name in os.environ]
    return f" with {' and '.join(settings)}" if settings else ""


def _nvidia() -> list[str]:
    # Only the driver knows CUDA's order, which is fastest first, and the slices of a MIG card.
    program = Path(__file__).with_name("ask_cuda.py")
    if answer := probes.output(sys.executable, "-I", "-S", str(program)):
        return list(json.loads(answer.splitlines()[-1]))

    cards = []
    listing = probes.output("nvidia-smi", "--query-gpu=name,uuid", "--format=csv,noheader")
    for line in listing.splitlines():
        name, _, uuid = line.partition(", ")
        cards.append(_Card(name, uuid))
    visible = _visible(cards, _CUDA_VISIBLE)
    is_mixed = len({card.name for card in cards}) > 1
    is_by_bus = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    is_by_uuid = os.environ.get(_CUDA_VISIBLE, "").startswith("GPU-")
    if visible and is_mixed and not is_by_bus and not is_by_uuid:
        report(
            "the CUDA driver cannot be asked, so this machine's unlike GPUs are numbered by bus. "
            "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, so that CUDA numbers them in the same way"
        )
    return [card.name for card in visible]


def _amd() -> list[str]:
    cards = _ask_rocm_smi()
    if not cards or not all(card.name for card in cards):
        cards = _ask_amd_smi() or cards
    # HIP chooses among the cards that the layer below it shows.
    cards = _visible(cards, _ROCR_VISIBLE)
    cards = _visible(cards, _HIP_VISIBLE if _HIP_VISIBLE in os.environ else _CUDA_VISIBLE)
    return [card.name for card in cards]


def _ask_rocm_smi() -> list[_Card]:
    listing = probes.output("rocm-smi", "--showproductname", "--showuniqueid")
    about: dict[int, str] = {}
    for number, line in re.findall(r"^GPU\[(\d+)\](.*)$", listing, flags=re.MULTILINE):
        about[int(number)] = f"{about.get(int(number), '')}{line}\n"
    texts = [about[number] for number in sorted(about)]
    # The runtime numbers cards by their nodes, which need not be the tool's order.
    if all(probes.value("Node ID", text).isdigit() for text in texts):
        texts.sort(key=lambda text: int(probes.value("Node ID", text)))
    return [_amd_card(text, "Card series", "Unique ID") for text in texts]


def _ask_amd_smi() -> list[_Card]:
    listing = probes.output("amd-smi", "static", "--asic")
    _, *texts = re.split(r"^GPU: *\d+", listing, flags=re.MULTILINE)
    return [_amd_card(text, "MARKET_NAME", "ASIC_SERIAL") for text in texts]


def _amd_card(text: str, name_label: str, serial_label: str) -> _Card:
    name = probes.value(name_label, text)
    serial = re.sub("^0x", "", probes.value(serial_label, text))
    return _Card("" if _NO_NAME.fullmatch(name) else name, f"GPU-{serial.zfill(16)}")


def _visible(cards: list[_Card], variable: str) -> list[_Card]:
    """The cards that a variable lists, by number or by UUID. A bad item hides all that follow."""
    if variable not in os.environ:
        return cards
    visible = []
    for item in os.environ[variable].lower().split(","):
        item = item.strip()
        if item.isdecimal():
            matches = cards[int(item) : int(item) + 1]
        else:
            matches = [card for card in cards if item and card.uuid.lower().startswith(item)]
        if len(matches) != 1:
            break
        visible += matches
    return visible
