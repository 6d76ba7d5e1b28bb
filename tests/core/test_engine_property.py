"""Each engine ends at the weights of a plain skorch fit, over generated nets and options."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import clone
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier, callbacks
from skorch.dataset import ValidSplit
from torch import nn, optim
from torch.optim import lr_scheduler

from skepd._data._evidence import TrainingSet
from skepd._learners._torch._batches import Inputs
from skepd._learners._torch._choice import choose_engine
from skepd._learners._torch._loop import Run, predict_proba, train
from skepd._learners._torch._loss import RowLoss
from skepd._learners._torch._seeding import seeded_globally
from skepd._learners._torch._skorch_loop import fit_with_skorch

pytestmark = pytest.mark.filterwarnings("error")
WIDTH, N_ROWS, EPOCHS = 6, 36, 3
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


class Residual(nn.Linear):
    def forward(self, X):
        return X + super().forward(X).tanh()


class Centred(nn.Module):
    def forward(self, X):
        return X - X.mean(dim=0)


class Tokens(nn.Embedding):
    def forward(self, X):
        return X + super().forward((X.abs() * 3).long().clamp(0, 3)).mean(dim=1)


class Image(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Unflatten(1, (2, 3, 1)), nn.Conv2d(2, 2, 3, padding=1), nn.Flatten())


def changed(change):
    layer = nn.Linear(WIDTH, WIDTH)
    change(layer)
    return layer


def tied():
    first = nn.Linear(WIDTH, WIDTH)
    return nn.Sequential(first, nn.Tanh(), changed(lambda x: setattr(x, "weight", first.weight)))


STACKABLE = {
    "dense": lambda: nn.Linear(WIDTH, WIDTH, bias=False),
    "in place": lambda: nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ELU(inplace=True)),
    "residual": lambda: Residual(WIDTH, WIDTH),
    "frozen": lambda: changed(lambda layer: layer.requires_grad_(False)),
    "unused": lambda: changed(lambda layer: setattr(layer, "spare", nn.Parameter(torch.ones(2)))),
    "tied": tied,
    "batch norm": lambda: nn.BatchNorm1d(WIDTH),
    "untracked norm": lambda: nn.BatchNorm1d(WIDTH, track_running_stats=False),
    "layer norm": lambda: nn.LayerNorm(WIDTH),
    "prelu": nn.PReLU,
    "centred": Centred,
}
EAGER = {
    "embedding": lambda: Tokens(4, WIDTH),
    "padding": lambda: Tokens(4, WIDTH, padding_idx=0),
    "max norm": lambda: Tokens(4, WIDTH, max_norm=1.0),
    "hook": lambda: changed(lambda layer: layer.weight.register_hook(torch.Tensor.relu)),
    "strided": lambda: changed(
        lambda layer: setattr(layer, "weight", nn.Parameter((torch.randn(WIDTH, 12) / 3)[:, ::2]))
    ),
    "cumulative norm": lambda: nn.BatchNorm1d(WIDTH, momentum=None),
    "image": Image,
    "noise": lambda: nn.Sequential(nn.Dropout(0.3), nn.RReLU()),
}


class Generated(nn.Sequential):
    def __init__(self, layers, n_outputs, head):
        body = [(STACKABLE | EAGER)[name]() for name in layers]
        super().__init__(nn.Linear(4, WIDTH), nn.Tanh(), *body, nn.Linear(WIDTH, n_outputs), head)


def loss(criterion, n_outputs, head, **options):
    named = {f"criterion__{name}": value for name, value in options.items()}
    return {"criterion": criterion, "module__n_outputs": n_outputs, "module__head": head} | named


WEIGHTS = torch.tensor([1, 2, 5], dtype=torch.float64)
LOSSES = [
    loss(nn.CrossEntropyLoss, 3, nn.Identity()),
    loss(nn.CrossEntropyLoss, 3, nn.Identity(), weight=WEIGHTS, label_smoothing=0.2),
    loss(nn.CrossEntropyLoss, 5, nn.Identity(), label_smoothing=0.3, reduction="sum"),
    loss(nn.NLLLoss, 3, nn.Softmax(dim=1), weight=WEIGHTS),
    loss(nn.BCEWithLogitsLoss, 1, nn.Identity(), pos_weight=WEIGHTS[2]),
    loss(nn.BCELoss, 1, nn.Sigmoid()),
]
OPTIMIZERS = [
    (optim.Adam, {}),
    (optim.Adam, {"amsgrad": True, "betas": (0.5, 0.9)}),
    (optim.AdamW, {}),
    (optim.SGD, {}),
    (optim.SGD, {"momentum": 0.9, "nesterov": True}),
    (optim.RMSprop, {"momentum": 0.5, "centered": True}),
    (optim.Adagrad, {"lr_decay": 0.1, "initial_accumulator_value": 0.2}),
    *((kind, {}) for kind in (optim.NAdam, optim.RAdam, optim.Adamax, optim.Adadelta)),
]
SCHEDULES = [
    None,
    {"policy": "CosineAnnealingLR", "T_max": EPOCHS},
    {"policy": "WarmRestartLR", "base_period": 2},
    {"policy": "ReduceLROnPlateau", "patience": 0, "threshold": 0.03},
    {"policy": "StepLR", "step_size": 2, "gamma": 0.7, "step_every": "batch"},
    {"policy": lr_scheduler.LambdaLR, "lr_lambda": lambda step: step / 9, "step_every": "batch"},
]


@st.composite
def nets(draw):
    layers = draw(st.lists(st.sampled_from(list(STACKABLE)), max_size=2))
    layers += draw(st.sampled_from([[]] * 12 + [[name] for name in EAGER]))
    optimizer, options = draw(st.sampled_from(OPTIMIZERS))
    options = options | {"weight_decay": draw(st.sampled_from([0, 0.1]))}
    if draw(st.booleans()):
        options["param_groups"] = [("*.bias", {"lr": 0.003, "weight_decay": 0})]
    extras = [
        callbacks.GradientNormClipping(0.1),
        callbacks.EpochScoring("accuracy", on_train=True),
    ]
    chosen = [each for each in extras if draw(st.booleans())]
    if schedule := draw(st.sampled_from(SCHEDULES)):
        chosen.append(callbacks.LRScheduler(**schedule))
    criterion = draw(st.sampled_from(LOSSES))
    return (
        NeuralNetBinaryClassifier if criterion["module__n_outputs"] == 1 else NeuralNetClassifier
    )(
        Generated,
        module__layers=layers,
        optimizer=optimizer,
        callbacks=chosen,
        batch_size=draw(st.sampled_from([12, -1])),
        iterator_train__drop_last=draw(st.booleans()),
        train_split=draw(st.sampled_from([None, ValidSplit(4)])),
        max_epochs=EPOCHS,
        lr=0.02,
        verbose=0,
        **criterion | {f"optimizer__{name}": value for name, value in options.items()},
    )


@pytest.fixture(scope="module", autouse=True)
def double_precision():
    """Adam blows single precision's rounding up to whole steps, which would hide a small fault."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def assert_same(net, expected):
    torch.testing.assert_close(
        net.module_.state_dict(), expected.module_.state_dict(), atol=1e-6, rtol=0
    )
    assert len(net.history) == len(expected.history)
    for own, other in zip(net.history, expected.history, strict=True):
        for key in other.keys() - {"batches", "dur"}:
            assert_allclose(own[key], other[key], atol=1e-6, err_msg=key)


@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=25)
@given(nets(), st.sampled_from([(32, 32, 32), (36, 20, 32)]), st.sampled_from([EPOCHS, 1]))
def test_every_engine_ends_at_skorchs_weights(device, net, sizes, last_members_epochs):
    net.set_params(device=device)
    is_binary, rng = isinstance(net, NeuralNetBinaryClassifier), np.random.default_rng(0)
    X, classes = rng.normal(size=(N_ROWS, 4)), np.arange(2 if is_binary else 3)
    data = TrainingSet(X=X, labels=np.arange(N_ROWS) % len(classes), classes=classes)
    y, inputs = data.labels.astype(float if is_binary else int), Inputs(X, device)
    rows = [np.sort(rng.permutation(N_ROWS)[:size]) for size in sizes]
    engine = choose_engine(net, None, data, "auto", stacks=True)
    assert not engine.is_skorch
    assert (engine.stack_size > 1) == (set(net.module__layers) <= set(STACKABLE))

    def by_skorch(number, epochs):
        with seeded_globally(number, device):
            short = clone(net).set_params(max_epochs=epochs)
            return short.fit(X[rows[number]], y[rows[number]])

    def start(number):
        return Run(clone(net), inputs, data.labels, rows[number], number)

    def check(runs, expected):
        def stop_the_last(ended):
            if 2 in ended and runs[2].epochs_done == last_members_epochs:
                runs[2].is_stopped = True

        step, loss = engine.step(runs), RowLoss(runs[0].net.criterion_, data, device)
        train(runs, step, loss, stop_the_last)
        held = dict(enumerate(rows[: len(runs)]))
        for number, proba in predict_proba(runs[0].net, step, loss, inputs, held).items():
            # Both nets predict first, since with max_norm a prediction rescales the weights.
            assert_allclose(proba, expected[number].predict_proba(X[held[number]]), atol=1e-6)
            assert_same(runs[number].net, expected[number])

    expected = [by_skorch(0, EPOCHS)]
    # With weights of 1, skorch's loop runs skepd's loss, which must change nothing.
    weighted = TrainingSet(X=X, labels=data.labels, classes=classes, weights=np.ones(N_ROWS))
    with seeded_globally(0, device):
        fit_with_skorch(soft := clone(net), weighted.take(rows[0]))
    assert_same(soft, expected[0])
    with seeded_globally(0, device):
        check([start(0)], expected)
    if engine.stack_size > 1:
        runs = []
        for number in range(3):
            with seeded_globally(number, device):
                runs.append(start(number))
        check(runs, [*expected, by_skorch(1, EPOCHS), by_skorch(2, last_members_epochs)])
