import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import cloudvigil as cv
from cloudvigil.data import load_recordings
from cloudvigil.nn import seeded
from cloudvigil.tcn_cnn import TcnCnn, ZoomCnn, ZoomLayer

SMALL = {"zoom_channels": 4, "channels": (8, 16), "hidden": (64,), "dropout": 0, "window": 32}


def as_the_paper_describes_it(encoder, windows):
    image = windows.mT[:, None]
    branches = [
        branch(functional.pad(image, (branch.kernel_size[1] - 1, 0))).relu()
        for branch in getattr(encoder.zoom, "branches", [])
    ]
    image = torch.cat(branches or [image], 1)
    for convolution in encoder.convolutions:
        image = functional.max_pool2d(convolution(image).relu(), 2, ceil_mode=True)
    return image.permute(0, 2, 3, 1).flatten(1)


@pytest.mark.parametrize("sliding", [False, True])
@given(st.integers(1, 7), st.integers(1, 64), st.lists(st.integers(1, 16), max_size=3))
def test_forward_and_scoring_are_the_papers_network_at_any_size(sliding, metrics, window, kernels):
    with seeded(0):
        encoder = ZoomCnn(tuple(range(metrics)), window, tuple(kernels), 3, (4, 5))
        for parameter in encoder.parameters():
            torch.nn.init.normal_(parameter, std=0.3)
        windows = (
            torch.randn(5 * window + 5, metrics)
            .unfold(0, window, 1 if sliding else 2)[: 3 + 2 * sliding]
            .mT
        )
    assert encoder(windows).shape == (len(windows), encoder.width)
    plain = as_the_paper_describes_it(encoder, windows)
    torch.testing.assert_close(encoder(windows), plain, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(encoder.encode_for_scoring(windows), plain, atol=1e-4, rtol=1e-4)


def consecutive(kind=ZoomCnn):
    with seeded(0):
        encoder = kind((0, 1), 32, (2, 4), 3, (4, 5))
        return encoder, torch.randn(39, 2).unfold(0, 32, 1).mT.contiguous()


def test_a_windows_gradient_is_the_same_among_its_neighbours_as_alone():
    encoder, windows = consecutive()

    def gradient(inputs):
        inputs = inputs.clone().requires_grad_()
        return torch.autograd.grad(encoder(inputs).sum(), inputs)[0]

    alone = torch.cat([gradient(window) for window in windows.split(1)])
    torch.testing.assert_close(gradient(windows), alone)


def test_hooks_see_each_layer_once_with_its_whole_output():
    (encoder, windows), forward, backward = consecutive(), [], []
    for layer in (*encoder.zoom.branches, *encoder.convolutions):
        layer.register_forward_hook(lambda _, inputs, output: forward.append(output.shape))
        layer.register_full_backward_hook(lambda _, inputs, out: backward.append(out[0].shape))
    encoder(windows.requires_grad_()).sum().backward()
    assert forward == backward[::-1] == [(8, 3, 2, 32), (8, 3, 2, 32), (8, 4, 2, 32), (8, 5, 1, 16)]


def test_scoring_shares_work_but_never_bypasses_a_subclass():
    class Doubled(ZoomCnn):
        def forward(self, windows):
            return 2 * super().forward(windows)

    def operations(encode):
        with FlopCounterMode(display=False) as counter:
            encode(windows)
        return counter.get_total_flops()

    encoder, windows = consecutive()
    assert operations(encoder.encode_for_scoring) < 0.6 * operations(encoder)
    doubled = consecutive(Doubled)[0].encode_for_scoring(windows)
    torch.testing.assert_close(doubled, 2 * encoder(windows))


@given(st.integers(0, 63))
def test_a_sample_changes_no_earlier_zoom_output(step):
    with seeded(0):
        zoom, image = ZoomLayer((2, 4, 8, 16), 32), torch.randn(1, 1, 4, 64)
    changed = image.clone()
    changed[..., step] += 5
    assert torch.equal(zoom(image)[..., :step], zoom(changed)[..., :step])
    assert not torch.equal(zoom(image)[..., step], zoom(changed)[..., step])


def test_the_default_network_has_the_papers_size():
    first_round = load_recordings("web").take(np.arange(6 * 255))
    network = TcnCnn(epochs=1, stride=1000, precision="float32").fit(first_round, "label").network
    assert sum(parameter.numel() for parameter in network.parameters()) == 706_950
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 64, 4))
    assert counter.get_total_flops() / 2 == pytest.approx(24.4e6, rel=0.02)


def test_the_papers_metrics_take_its_row_order_and_others_follow():
    frame = cv.simulate(1, 200, fault_share=0.4, clean_share=0).to_frame()
    frame = frame[["syscalls", "network", "cpu", "memory", "label"]]
    model = TcnCnn(**SMALL | {"window": 4}, epochs=1).fit(frame, "label")
    rows = [model.inputs.metrics[row] for row in model.network.encoder.rows]
    assert rows == ["memory", "cpu", "network", "syscalls"]


def test_dropping_idle_windows_keeps_busy_healthy_ones_and_every_fault():
    values = np.repeat([0.0, 10.0, 0.0], 50)[:, None]
    labels = np.repeat(["normal", "normal", "stall"], 50)
    model = TcnCnn(**SMALL | {"window": 1}, epochs=1, drop_idle=True).fit(values, labels)
    assert model.standardise(np.array([[5.0]])) == pytest.approx(0, abs=0.2)


@pytest.fixture(scope="module")
def recorded():
    data = load_recordings("web")
    later = data.positions > 0.7 * len(data)
    model = TcnCnn(**SMALL, learning_rate=0.005, epochs=6).fit(data.take(~later), "label")
    test = data.take(later)
    settled = (test["episode"] >= 0) & (test["episode"] == np.roll(test["episode"], 32))
    return model, test, settled


def test_it_names_the_faults_of_later_recorded_episodes(recorded):
    model, test, settled = recorded
    assert (model.predict_proba(test).predicted == test["label"])[settled].mean() > 0.9


@pytest.mark.parametrize("metric", ["cpu", "disk", "network"])
def test_a_verdict_is_put_down_to_the_metric_that_sets_its_fault_apart(recorded, metric):
    model, test, settled = recorded
    rows = test["label"] == f"leak_{metric}"
    explanation = model.explain(test.take(rows))
    shares = explanation.shares[settled[rows]]
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    # Every fault leaks, so memory may take a share too.
    assert explanation.metrics[1 + shares[:, 1:].mean(axis=0).argmax()] == metric
    np.testing.assert_allclose(explanation.values, model.score(test.take(rows)).values, atol=1e-6)
