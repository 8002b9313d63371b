import copy
import os
import subprocess
import sys

import pytest
import torch
from textbook import textbook_cnn
from torch import nn

import ci_lib as ci
from ci_lib.model import Network, cnn
from ci_lib.speed import hardware
from ci_lib.speed.folding import Folded, fastest


def layers(model):
    return [m for m in model.modules() if isinstance(m, nn.Conv2d | nn.BatchNorm2d | nn.Linear)]


def twins(size):
    """Our network and a textbook one, with the same weights, in float64."""
    torch.manual_seed(0)
    ours, textbook = Network(cnn, size, 12).double(), textbook_cnn().double()
    for mine, theirs in zip(layers(ours), layers(textbook), strict=True):
        if isinstance(theirs, nn.BatchNorm2d):  # negative gains too, which reorder a max pool
            nn.init.normal_(theirs.weight), nn.init.normal_(theirs.bias)
        for name, weight in mine.named_parameters():
            weight.data.copy_(getattr(theirs, name))
    return ours, textbook


def batch(size):
    shapes = ci.Shapes(size=size)
    return torch.cat([shapes.draw(name, 1) for name in shapes.names]), ci.mixed_labels(shapes.names)


@pytest.mark.parametrize("size", [16, 36, 64])
@pytest.mark.parametrize("folded", [False, True])
def test_outputs_and_gradients_equal_the_textbook_model(size, folded):
    (ours, textbook), (images, targets) = twins(size), batch(size)
    chosen = torch.tensor([7, 0, 3, 11, 4])
    found = Folded(ours, images)(chosen) if folded else ours(images[chosen])
    expected = textbook(images[chosen].double() / 255)
    close = {"rtol": 1e-8, "atol": 1e-10}
    torch.testing.assert_close(found, expected, **close)
    for scores in (found, expected):
        nn.functional.cross_entropy(scores, targets[chosen].double()).backward()
    for mine, theirs in zip(layers(ours), layers(textbook), strict=True):
        for name, weight in theirs.named_parameters():
            own = getattr(mine, name)  # a bias that we leave out has no gradient to lose
            gradient = torch.zeros_like(weight) if own is None else own.grad
            torch.testing.assert_close(gradient, weight.grad, **close)


def test_folding_keeps_the_running_statistics():
    (plain, _), (images, _) = twins(16), batch(16)
    folded = copy.deepcopy(plain)
    plain(images), Folded(folded, images)(torch.arange(12))
    for name in ("running_mean", "running_var"):
        torch.testing.assert_close(*(getattr(n.backbone[1], name) for n in (plain, folded)))


def test_bfloat16_gradients_point_the_same_way():
    (images, targets), gradients = batch(32), []
    for precision in ("float32", "bfloat16"):
        network = twins(32)[0].float()
        network.precision = precision
        model, inputs = fastest(network, images)
        nn.functional.cross_entropy(model(inputs), targets).backward()
        gradients.append([weight.grad.flatten() for weight in network.parameters()])
    assert not torch.equal(gradients[0][0], gradients[1][0])
    assert all(torch.cosine_similarity(a, b, dim=0) > 0.95 for a, b in zip(*gradients, strict=True))


def test_float32_is_picked_without_bfloat16_hardware(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_f": True})
    assert hardware.Hardware("cpu").resolve().precision == "float32"


@pytest.mark.slow
def test_float32_is_picked_when_the_kernels_are_held_to_avx2():
    code = "from ci_lib.speed.hardware import Hardware; print(Hardware('cpu').resolve().precision)"
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=limited).strip() == b"float32"


@pytest.mark.parametrize("native, precision", [(True, "bfloat16"), (False, "float32")])
def test_a_gpu_is_picked_with_a_precision_that_it_has(monkeypatch, native, precision):
    monkeypatch.setattr(hardware, "cuda_fault", lambda: None)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation: native or including_emulation
    )
    assert hardware.Hardware().resolve() == hardware.Hardware("cuda", precision)


def test_neither_a_card_without_kernels_nor_mps_is_picked(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand more")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert hardware.Hardware().resolve().device == "cpu"
    assert hardware.Hardware("mps").resolve().device == "mps"
    with pytest.raises(ci.Problem, match="no kernel image is available$"):
        hardware.Hardware("cuda").resolve()


def test_on_mps_memory_is_contiguous(monkeypatch):
    network, to = Network(cnn, 16, 12, saturation=0.5), Network.to
    monkeypatch.setattr(Network, "to", lambda self, *_, **layout: to(self, "cpu", **layout))
    assert all(weight.is_contiguous() for weight in network.on("mps").parameters())
    assert network.pixels(batch(16)[0]).is_contiguous()


@pytest.mark.parametrize("busy, allowed, threads", [(3, 8, 8), (50, 8, 4), (100, 8, 1), (3, 2, 2)])
def test_a_live_run_takes_the_idle_cores(monkeypatch, busy, allowed, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: allowed)
    monkeypatch.setattr(hardware, "cores", lambda: 8)
    monkeypatch.setattr(hardware.psutil, "cpu_count", lambda: 8)
    monkeypatch.setattr(hardware.psutil, "cpu_percent", lambda interval: busy)
    assert hardware.idle_cores() == threads


@pytest.mark.parametrize(
    "place, layer",
    [
        (0, nn.Conv2d(3, 32, 3, stride=2, padding=1, bias=False)),
        (0, nn.Conv2d(3, 32, 3, padding=1, padding_mode="reflect", bias=False)),
        (0, nn.Conv2d(3, 32, 3, padding=1)),
        (1, nn.GroupNorm(4, 32)),
    ],
)
def test_a_changed_first_block_is_not_folded(place, layer):
    network, (images, _) = Network(cnn, 32, 12), batch(32)
    assert isinstance(fastest(network, images)[0], Folded)
    network.backbone[place] = layer
    assert fastest(network, images)[0] is network


def test_fading_is_the_same_cnn_with_other_first_weights():
    faded, images = (
        Network(cnn, 16, 12, saturation=0.05).eval(),
        ci.Shapes(size=16).draw("red-cross", 4),
    )
    plain = Network(cnn, 16, 12).eval()
    plain.load_state_dict(faded.state_dict())
    weight = plain.backbone[0].weight.data
    weight.copy_(torch.lerp(weight.mean(dim=1, keepdim=True), weight, 0.05))
    torch.testing.assert_close(faded(images), plain(images))
    assert faded.pixels(images).is_contiguous(memory_format=torch.channels_last)
