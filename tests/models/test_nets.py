import pickle

import numpy as np
import pytest
import torch
from skorch import NeuralNetClassifier

from skepd.models import ApneaNet, FFTInceptionNet, MNISTNet, SVHNNet, make_net


def weight_shapes(net):
    return [tuple(weight.shape) for weight in net.parameters() if weight.ndim > 1]


@pytest.fixture(autouse=True)
def seeded_torch():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.mark.parametrize(
    ("module", "row", "convolutions", "dense"),
    [
        (MNISTNet, (784,), [(8, 1, 5, 5), (16, 8, 5, 5), (32, 16, 5, 5)], [1568, 512, 256, 10]),
        (SVHNNet, (784,), [(32, 1, 5, 5), (64, 32, 3, 3), (128, 64, 5, 5)], [6272, 3072, 1024, 10]),
        (ApneaNet, (60,), [(16, 1, 5), (32, 16, 5), (64, 32, 5)], [512, 64, 32, 2]),
    ],
)
def test_layers_are_those_of_table_3(module, row, convolutions, dense):
    net = module()
    net(torch.zeros(2, *row))
    assert weight_shapes(net) == convolutions + list(zip(dense[1:], dense, strict=False))


def test_image_shapes_and_memory_layouts_give_the_same_logits():
    net, images = MNISTNet(n_classes=3).eval(), torch.rand(4, 1, 28, 28)
    expected = net(images)
    assert expected.shape == (4, 3)
    torch.testing.assert_close(net(images[:, 0]), expected)
    torch.testing.assert_close(net(images.flatten(1)), expected)
    torch.testing.assert_close(torch.func.vmap(net)(images[None])[0], expected)
    torch.testing.assert_close(net.to(memory_format=torch.channels_last)(images), expected)


@pytest.mark.parametrize(
    ("module", "shape", "message"),
    [
        (MNISTNet, (2, 3, 28, 28), "28 x 28 grey"),
        (MNISTNet, (2, 1568), "28 x 28 grey"),
        (ApneaNet, (2, 1, 1, 60), "channels, samples"),
        (FFTInceptionNet, (2, 1, 2031), "at least 2032 samples"),
    ],
)
def test_a_wrong_shape_is_refused(module, shape, message):
    with pytest.raises(ValueError, match=message):
        module()(torch.zeros(shape))


def test_svhn_net_trains_on_a_batch_of_one_row():
    net = SVHNNet()
    assert net(torch.rand(1, 784)).isfinite().all()
    net(torch.rand(2, 784))
    assert net.dense[1].num_batches_tracked == 1


@pytest.mark.parametrize("row", [(7,), (1, 60), (3, 181)])
def test_apnea_net_learns_any_window(row):
    y = np.arange(64) % 3
    X = (torch.randn(64, *row) / 4).numpy() + np.float32(y - 1).reshape(-1, *[1] * len(row))
    net = make_net(ApneaNet, module__n_classes=3, batch_size=8, max_epochs=8).fit(X, y)
    assert net.score(X, y) > 0.95
    np.testing.assert_allclose(net.predict_proba(X).sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("shape", [(2, 2032), (2, 2, 5760)])
def test_fft_net_pools_to_40_features_and_trains_every_weight(shape):
    net, pooled = FFTInceptionNet(n_classes=3), []
    net.get_submodule("pooling").register_forward_hook(lambda _, __, out: pooled.append(out))
    logits = net(torch.randn(shape))
    logits.sum().backward()
    assert logits.shape == (2, 3)
    assert pooled[0].shape == (2, 40)
    assert all(weight.grad.isfinite().all() for weight in net.parameters())


def test_make_net_is_stock_skorch_with_the_papers_settings():
    net = make_net(ApneaNet, max_epochs=3)
    assert type(net) is NeuralNetClassifier
    assert (net.optimizer, net.lr, net.batch_size) == (torch.optim.Adam, 0.001, 128)
    assert (net.iterator_train__shuffle, net.train_split, net.max_epochs) == (True, None, 3)
    assert make_net(ApneaNet, lr=0.1).lr == 0.1


@pytest.mark.parametrize(
    ("module", "width"), [(MNISTNet, 784), (ApneaNet, 60), (FFTInceptionNet, 2032)]
)
def test_a_pickled_net_names_nothing_private(module, width):
    X = torch.rand(4, width).numpy()
    net = make_net(module, max_epochs=1).fit(X, np.arange(4) % 2)
    stored = pickle.dumps(net)
    assert b"skepd.models._" not in stored
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), net.predict_proba(X))


@pytest.mark.parametrize("n_samples", [9, 60, 100, 180, 6000])
def test_apnea_net_averages_any_length_as_adaptive_pooling_does(n_samples):
    net, X = ApneaNet().eval(), torch.randn(3, 1, n_samples)
    pooled = torch.nn.functional.adaptive_avg_pool1d(net.convolutions(X), 8)
    torch.testing.assert_close(net(X), net.output(net.dense(pooled.flatten(1))))


def test_apnea_net_draws_he_weights_once_and_keeps_loaded_ones():
    torch.manual_seed(0)
    X, net, copy = torch.randn(4, 3, 60), ApneaNet().eval(), ApneaNet().eval()
    logits = net(X)
    for layer in net.convolutions[::2]:
        assert layer.weight.var().item() == pytest.approx(2 / layer.weight[0].numel(), rel=0.2)
    copy.load_state_dict(net.state_dict())
    assert torch.equal(net(X), logits)
    assert torch.equal(copy(X), logits)
