"""Which kernels, arguments, settings and machines count as the same."""

import helion.language as hl
import pytest
import torch

from helion_pods import FIRST, FIRST_WINS, NO_SEARCH, SECOND, SECOND_WINS, commented, edited
from helion_stand_ins import matrices


def test_a_kernel_that_filters_its_configs_gets_no_unfiltered_winner(new_pod):
    new_pod().run(FIRST_WINS)

    def not_first(config):
        return None if config.block_sizes == [1, 1] else config

    assert new_pod().run(FIRST_WINS, autotune_config_filter=not_first) == SECOND
    assert new_pod().run(NO_SEARCH, autotune_config_filter=not_first) == SECOND
    assert new_pod().run(NO_SEARCH) == FIRST


def test_cards_that_helion_calls_one_device_stay_apart_even_in_one_folder(new_pod):
    sxm, pcie = new_pod(), new_pod(card="NVIDIA H100 PCIe")
    pcie.folder = sxm.folder

    sxm.run(FIRST_WINS)
    pcie.run(SECOND_WINS)

    assert (sxm.run(NO_SEARCH), pcie.run(NO_SEARCH)) == (FIRST, SECOND)


def test_another_version_of_pytorch_searches_again(new_pod, monkeypatch):
    pod = new_pod()
    pod.run(FIRST_WINS)

    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.99.0"))

    assert pod.run(SECOND_WINS) == SECOND


def test_a_comment_keeps_the_winner_and_an_edit_does_not(new_pod):
    new_pod().run(FIRST_WINS)

    assert new_pod().run(NO_SEARCH, function=commented()) == FIRST
    assert new_pod().run(SECOND_WINS, function=edited()) == SECOND


def test_a_tiny_input_does_not_choose_for_a_kernel_with_dynamic_shapes(new_pod):
    new_pod().run(FIRST_WINS, arguments=matrices(8), static_shapes=False)

    assert new_pod().run(SECOND_WINS, arguments=matrices(1000), static_shapes=False) == SECOND
    assert new_pod().run(NO_SEARCH, arguments=matrices(900), static_shapes=False) == SECOND


def mapped(x, function):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size()):
        out[tile] = function(x[tile])
    return out


def test_a_function_argument_counts_by_what_it_does(new_pod):
    x, _ = matrices()
    new_pod().run(FIRST_WINS, function=mapped, arguments=(x, lambda value: value + 1))

    assert (
        new_pod().run(NO_SEARCH, function=mapped, arguments=(x, lambda value: value + 1)) == FIRST
    )
    other = (x, lambda value: value + 2)
    assert new_pod().run(SECOND_WINS, function=mapped, arguments=other) == SECOND


def test_a_function_of_pytorch_as_an_argument_counts_by_its_name(new_pod):
    x, _ = matrices()
    new_pod().run(FIRST_WINS, function=mapped, arguments=(x, torch.relu))

    assert new_pod().run(NO_SEARCH, function=mapped, arguments=(x, torch.relu)) == FIRST
    assert new_pod().run(SECOND_WINS, function=mapped, arguments=(x, torch.abs)) == SECOND


def on_a_device(x, device):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size()):
        out[tile] = x[tile]
    return out


def test_the_number_of_a_device_argument_does_not_count(new_pod):
    def on(index):
        return {"function": on_a_device, "arguments": (matrices()[0], torch.device("cpu", index))}

    new_pod().run(FIRST_WINS, **on(0))

    assert new_pod().run(NO_SEARCH, **on(3)) == FIRST


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("TRITON_F32_DEFAULT", "ieee"),
        ("HELION_FAST_MATH", "1"),
        ("HELION_AUTOTUNE_ACCURACY_CHECK", "0"),
        ("TRITON_INTERPRET", "1"),
    ],
)
def test_a_winner_under_other_settings_does_not_answer(new_pod, monkeypatch, variable, value):
    with monkeypatch.context() as patch:
        patch.setenv(variable, value)
        pod = new_pod()
        pod.run(FIRST_WINS)
        assert new_pod().run(NO_SEARCH) == FIRST

    assert pod.run(SECOND_WINS) == SECOND


def doubled(value):
    return value * 2


def tripled(value):
    return value * 3


def step(value):
    return doubled(value)


def stepped(x):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size()):
        out[tile] = step(x[tile])
    return out


@pytest.mark.parametrize(("function", "more_arguments"), [(stepped, []), (mapped, [step])])
def test_an_edit_to_a_called_function_searches_again(
    new_pod, monkeypatch, function, more_arguments
):
    kernel = {"function": function, "arguments": (matrices()[0], *more_arguments)}
    new_pod().run(FIRST_WINS, **kernel)
    assert new_pod().run(NO_SEARCH, **kernel) == FIRST

    monkeypatch.setitem(globals(), "doubled", tripled)

    assert new_pod().run(SECOND_WINS, **kernel) == SECOND
