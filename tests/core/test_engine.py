"""Which engine takes a net, and nets that a careless engine would train wrongly."""

import pickle
import random
import threading
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch import NeuralNetClassifier, NeuralNetRegressor, callbacks
from skorch.dataset import Dataset, ValidSplit
from skorch.helper import predefined_split
from torch import nn, optim
from torch.utils.data import DataLoader, default_collate

from skepd import EPDClassifier, EPDRegressor, audit_labels, audit_proba
from skepd._data._evidence import TrainingSet
from skepd._ensemble._fingerprint import fingerprint
from skepd._ensemble._holdout import plan_members
from skepd._ensemble._member import Checkpoints, train_members
from skepd._learners import make_learner
from skepd._learners._torch import _choice, _eager, _seeding, _stack
from skepd.exceptions import EstimatorWarning, LeakageWarning
from tests.doubles import Dense, small_net

short_net = partial(small_net, max_epochs=2, iterator_train__shuffle=False)
UNTRAINABLE = LogisticRegression(C=-1)


def training_set(blobs, **more):
    return TrainingSet(X=blobs[0], labels=blobs[1], classes=np.arange(3), **more)


def members(net, blobs, engine="auto", lengths=(2,), **more):
    """Three members' held-out probabilities, and the engine that trained them."""
    learner = make_learner(net, engine=engine)
    data = learner.prepare(training_set(blobs, **more))
    plan = list(plan_members(data.labels, None, 3, 1 / 3, 0))
    stacks = [plan] if learner.stack_size > 1 else [[member] for member in plan]
    found = [x for each in stacks for x in train_members(learner, data, each, Checkpoints(lengths))]
    return np.array([each.proba[0] for each in found]), found[0].engine


def final(net, blobs, engine="auto", **more):
    return make_learner(net, engine=engine).fit(training_set(blobs, **more), 0)[0]


def assert_same_weights(net, other):
    torch.testing.assert_close(
        net.module_.state_dict(), other.module_.state_dict(), atol=1e-4, rtol=0
    )


class Branching(Dense):
    def forward(self, X):
        return super().forward(X if X.abs().sum() > 0 else -X)


class ViewInTraining(nn.Module):
    """Its view of the convolution's output fails in the channels-last layout."""

    def __init__(self):
        super().__init__()
        self.convolution, self.output = nn.Conv2d(2, 4, 2, padding=1), nn.Linear(16, 3)

    def forward(self, X):
        maps = self.convolution(X[:, :, None, None])
        return self.output(maps.view(len(X), -1) if self.training else maps.flatten(1))


class Complex(nn.Linear):
    def __init__(self):
        super().__init__(2, 3, dtype=torch.complex64)

    def forward(self, X):
        return super().forward(X.to(torch.complex64)).abs()


class LayerDrop(nn.Module):
    def __init__(self, draw=lambda: random.random()):
        super().__init__()
        self.always, self.sometimes, self.draw = nn.Linear(2, 3), nn.Linear(2, 3), draw

    def forward(self, X):
        skips = self.training and self.draw() < 0.5
        return self.always(X) + (0 if skips else self.sometimes(X))


class Annealed(Dense):
    """Its first steps, which are all that a trial sees, are those of a plain net."""

    steps = 0

    def forward(self, X):
        self.steps += self.training
        return super().forward(X) * (1 if self.steps < 4 else 2)


class RandomScale(Dense):
    def __init__(self):
        super().__init__()
        # A trial's two members have the seeds 0 and 1.
        self.scale = 1 if torch.initial_seed() < 2 else random.random()

    def forward(self, X):
        return super().forward(X) * self.scale


class RandomFeatures(nn.Linear):
    def __init__(self):
        super().__init__(8, 3)
        self.projection = torch.randn(2, 8)

    def forward(self, X):
        return super().forward(X @ self.projection)


class LateHook(Dense):
    def __init__(self):
        super().__init__()
        calls = iter(range(10**6))
        self[1].weight.register_hook(lambda gradient: gradient * (next(calls) < 2))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.output = nn.GRU(1, 4, batch_first=True), nn.Linear(4, 3)

    def forward(self, X):
        return self.output(self.cell(X[:, :, None])[1][0])


class RarePadding(nn.Module):
    """So few rows are padding that a trial may hold none."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(2, 3, padding_idx=0)

    def forward(self, X):
        return self.embedding((X[:, 0] < 3.8).long())


class Strided(Dense):
    def __init__(self):
        super().__init__()
        self[1].weight = nn.Parameter(torch.randn(16, 4)[:, ::2])


class SlowAverage(Dense):
    """It replaces its buffer, by too little for one step to show."""

    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.zeros(2))

    def forward(self, X):
        self.average = self.average + 1e-7 * X.mean(dim=0) * self.training
        return super().forward(X - 1e6 * self.average)


class Capped(nn.Linear):
    """Its backward scales by the whole gradient's norm, which only longer batches set off."""

    class Cap(torch.autograd.Function):
        forward = staticmethod(lambda context, X: X * 1)
        backward = staticmethod(lambda context, slope: slope / (slope.norm() / 30).clamp_min(1))

    def forward(self, X):
        return self.Cap.apply(super().forward(X)) * 5


class Jittered(Dense):
    def forward(self, X):
        return super().forward(X + torch.randn_like(X) * self.training)


class SoftmaxOverRows(Dense):
    def forward(self, X):
        return super().forward(X).softmax(dim=0) * 50


MOMENTUM = {"optimizer": optim.SGD, "optimizer__momentum": 0.9}
COSINE = callbacks.LRScheduler("CosineAnnealingLR", T_max=2)
ON_VALID_LOSS = callbacks.LRScheduler("ReduceLROnPlateau", "valid_loss", patience=0, threshold=0.9)
VALID = predefined_split(Dataset(np.eye(3, 2, dtype=np.float32), np.arange(3)))
TAKEN = {
    "schedule": (short_net(callbacks=[COSINE, callbacks.GradientNormClipping(1)]), "stacked torch"),
    "validation": (short_net(callbacks=[ON_VALID_LOSS], train_split=VALID), "stacked torch"),
    "softmax over rows": (short_net(SoftmaxOverRows, optimizer=optim.SGD), "stacked torch"),
    "batch statistics": (
        short_net(module__head=partial(nn.BatchNorm1d, 3, track_running_stats=False), **MOMENTUM),
        "stacked torch",
    ),
    "spare outputs": (short_net(module__n_out=6, criterion__label_smoothing=0.3), "stacked torch"),
    "padding": (short_net(RarePadding), "torch"),
    "strided": (short_net(Strided), "torch"),
    "lazy": (short_net(module__head=partial(nn.LazyLinear, 3)), "stacked torch"),
    "replaced buffer": (short_net(SlowAverage), "torch"),
    "own backward": (short_net(partial(Capped, 2, 3), criterion__reduction="sum"), "torch"),
    "branch": (short_net(Branching), "torch"),
    "view in training": (short_net(ViewInTraining), "torch"),
    "complex": (short_net(Complex), "torch"),
    "layer drop": (short_net(LayerDrop, **MOMENTUM), "torch"),
    "layer drop by torch": (short_net(LayerDrop, module__draw=partial(torch.rand, ())), "torch"),
    "noise": (short_net(Jittered), "torch"),
    "counter": (short_net(Annealed), "torch"),
    "constant of its own": (short_net(RandomScale), "torch"),
    "tensor of its own": (short_net(RandomFeatures), "torch"),
    "late hook": (short_net(LateHook), "torch"),
    "recurrent": (short_net(Recurrent), "torch"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TAKEN)
def test_the_engine_equals_skorch_on_an_unusual_net(blobs, name):
    net, expected = TAKEN[name]
    proba, engine = members(net, blobs)
    assert engine == expected
    assert_allclose(proba, members(net, blobs, "skorch")[0], atol=1e-4)
    assert_same_weights(final(net, blobs), final(net, blobs, "skorch"))


@pytest.mark.parametrize(("module", "expected"), [(Dense, "stacked torch"), (Branching, "torch")])
def test_a_members_step_does_not_depend_on_the_weights_of_its_held_out_rows(
    blobs, module, expected
):
    net, weights = short_net(module, **MOMENTUM), np.r_[500.0, np.ones(239)]
    proba, engine = members(net, blobs, weights=weights)
    assert engine == expected
    assert_allclose(proba, members(net, blobs, "skorch", weights=weights)[0], atol=1e-4)
    plan = plan_members(blobs[1], None, 3, 1 / 3, 0)
    (judge,) = (member.number for member in plan if 0 in member.held_out)
    assert_allclose(proba[judge], members(net, blobs)[0][judge], atol=1e-4)


class OwnLoss(nn.CrossEntropyLoss):
    pass


class OwnNet(NeuralNetClassifier):
    pass


class OwnSchedule(optim.lr_scheduler.StepLR):
    pass


class Counter(callbacks.EpochTimer):
    epochs = 0

    def on_epoch_end(self, net, **details):
        Counter.epochs += 1


@pytest.mark.parametrize(
    ("net", "reason"),
    [
        (short_net(criterion=OwnLoss), "OwnLoss"),
        (OwnNet(**short_net().get_params(deep=False)), "OwnNet"),
        (short_net(optimizer=optim.Rprop), "Rprop"),
        (short_net(callbacks=[callbacks.Freezer("1.*")]), "Freezer"),
        (short_net(callbacks=[callbacks.LRScheduler(OwnSchedule, step_size=1)]), "OwnSchedule"),
        (short_net(callbacks=[("s", COSINE)], callbacks__s=Counter()), "Counter"),
        (short_net(iterator_train__collate_fn=default_collate), "iterator_train__collate_fn"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_engine_names_what_it_stands_aside_for(blobs, net, reason):
    engine = members(net, blobs)[1]
    assert engine.startswith("skorch: ")
    assert reason in engine


def test_a_default_callback_of_the_users_runs_and_is_named(blobs, capsys, monkeypatch):
    monkeypatch.setattr(Counter, "epochs", 0)
    net = short_net(callbacks__epoch_timer=Counter())
    model = EPDClassifier(net, 3, member_epochs=2, targets="votes", verbose=1).fit(*blobs[:2])
    assert Counter.epochs == 4 * 2
    assert model.engine_ == "skorch: the fast engine does not take the callback Counter"
    shown = capsys.readouterr().err
    assert shown.count("does not take the callback Counter") == 1
    assert "(skorch engine)" in shown
    assert b"skepd._" not in pickle.dumps(model)


@pytest.mark.parametrize(
    ("step", "expected"),
    [(_stack.StackedStep, "torch"), (_eager.EagerStep, "skorch: the fast engine took another")],
)
def test_the_trial_sees_a_fault_that_only_training_shows(blobs, monkeypatch, step, expected):
    monkeypatch.setattr(step, "update", lambda *arguments: None)
    assert members(short_net(), blobs)[1].startswith(expected)


def test_a_member_that_stops_early_has_followed_the_start_of_the_whole_schedule(blobs):
    rates = []
    schedule = callbacks.LRScheduler(
        "LambdaLR", lr_lambda=lambda at: rates.append(at) or 1 - at / 9
    )
    members(short_net(callbacks=[schedule], max_epochs=9), blobs, lengths=(2,))
    assert sorted(rates) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize("engine", ["auto", "skorch"])
def test_a_schedule_that_is_set_to_batches_by_name_keeps_its_split(blobs, engine):
    schedule = callbacks.LRScheduler(optim.lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=2 * 3)
    settings = {"callbacks": [("s", schedule)], "callbacks__s__step_every": "batch"}
    net = final(short_net(train_split=ValidSplit(5), **settings), blobs, engine)
    assert net.history[:, "train_batch_count"] == [3, 3]


@pytest.mark.parametrize("engine", ["auto", "skorch"])
@pytest.mark.parametrize("split", [ValidSplit(5, stratified=True), ValidSplit(0.2)])
def test_a_split_leaves_no_member_a_last_batch_of_one_row(blobs, engine, split):
    # A member has 160 rows, of which the split leaves 128.
    settings = {"train_split": split, "callbacks": [ON_VALID_LOSS], "batch_size": 127}
    proba, _ = members(short_net(module__norm=True, **settings), blobs, engine)
    assert proba.shape == (3, 80, 3)


@pytest.mark.parametrize("engine", ["auto", "skorch"])
@pytest.mark.parametrize(
    ("size", "watchers", "weights", "expected"),
    [
        (239, [], None, [239]),  # the split is dropped
        (239, [ON_VALID_LOSS], None, [192]),
        (190, [ON_VALID_LOSS], np.r_[0, np.ones(239)], [190]),
    ],
)
def test_the_final_fit_has_no_batch_of_one_row_that_a_plain_fit_lacks(
    blobs, engine, size, watchers, weights, expected
):
    settings = {"train_split": ValidSplit(5), "callbacks": watchers, "batch_size": size}
    net = final(short_net(module__norm=True, **settings), blobs, engine, weights=weights)
    assert net.history[-1, "batches", :, "train_batch_size"] == expected


def test_reports_and_early_stopping_see_what_they_see_in_skorch(blobs):
    watchers = [
        callbacks.EpochScoring("f1_macro", on_train=True),
        callbacks.BatchScoring("accuracy"),
        callbacks.ProgressBar(),
        callbacks.EarlyStopping(patience=2, threshold=0.5, load_best=True),
    ]
    net = short_net(callbacks=watchers, train_split=ValidSplit(5), max_epochs=9)
    assert not _choice.choose_engine(net, None, training_set(blobs), "auto", False).is_skorch
    fast, slow = final(net, blobs), final(net, blobs, "skorch")
    keys = ["f1_macro", "accuracy", "valid_acc", "valid_loss", "train_loss"]
    assert len(fast.history) == 3
    assert_allclose(fast.history[:, keys], slow.history[:, keys], atol=1e-4)
    assert_same_weights(fast, slow)


def test_a_schedule_that_watches_each_batchs_loss_sees_it_in_time(blobs):
    schedule = callbacks.LRScheduler("ReduceLROnPlateau", patience=0, step_every="batch")
    net = short_net(callbacks=[schedule], batch_size=16)
    fast, slow = final(net, blobs), final(net, blobs, "skorch")
    assert fast.optimizer_.param_groups[0]["lr"] == slow.optimizer_.param_groups[0]["lr"] < net.lr
    assert_same_weights(fast, slow)


class Writer:
    """As TensorBoard's, it has a thread's lock, and so cannot be copied."""

    def __init__(self):
        self.lock, self.losses = threading.Lock(), []

    def add_scalar(self, tag, scalar_value, global_step):
        self.losses += [scalar_value] * (tag == "Loss/train_loss")

    def flush(self):
        pass

    close = flush


@pytest.mark.parametrize(("engine", "by_name"), [("auto", False), ("skorch", True)])
def test_a_logger_writes_the_final_fit_to_the_users_own_writer(blobs, tmp_path, engine, by_name):
    writer = Writer()
    settings = {"callbacks": [callbacks.TensorBoard(writer), COSINE]}
    if by_name:
        listed = [("board", callbacks.TensorBoard), COSINE]
        settings = {"callbacks": listed, "callbacks__board__writer": writer}
    net = short_net(**settings)
    options = {"targets": "votes", "engine": engine, "random_state": 0, "memory": str(tmp_path)}
    model = EPDClassifier(net, 3, **options).fit(*blobs[:2])
    assert writer.losses == model.estimator_.history[:, "train_loss"]
    learner = make_learner(net, engine=engine)
    received = pickle.loads(cloudpickle.dumps(learner))
    plan, data = list(plan_members(blobs[1], None, 3, 1 / 3, 0))[:1], training_set(blobs)
    here, there = (train_members(x, data, plan, Checkpoints((2,))) for x in (learner, received))
    assert_allclose(here[0].proba, there[0].proba)


@pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
@pytest.mark.parametrize("how", ["nested", "routing", "class weights", "regressor"])
def test_a_writer_is_never_copied_along_with_what_holds_the_net(blobs, tmp_path, how):
    writer, (X, y, _) = Writer(), blobs
    settings = {"callbacks": [callbacks.TensorBoard(writer)], "max_epochs": 1}
    settings |= {"criterion__weight": torch.tensor([1.0, 2, 3])} if how == "class weights" else {}
    net, kind = short_net(**settings), EPDClassifier
    if how == "regressor":
        net, kind = NeuralNetRegressor(Dense, module__n_out=1, **settings), EPDRegressor
    base = make_pipeline(FunctionTransformer(), make_pipeline(net) if how == "nested" else net)
    model = kind(base, 3, random_state=0, memory=str(tmp_path) if how == "nested" else None)
    with config_context(enable_metadata_routing=how == "routing"):
        model.get_metadata_routing()
        model.fit(X, y)
    if how == "nested":
        assert len(audit_labels(model, X, y)) == 240
    fitted = model.estimator_[-1][-1] if how == "nested" else model.estimator_[-1]
    assert writer.losses == fitted.history[:, "train_loss"]


def test_numbered_callbacks_keep_their_settings_when_members_drop_one(blobs):
    watchers = [callbacks.EarlyStopping("train_loss"), callbacks.EarlyStopping("train_loss")]
    net = short_net(callbacks=watchers, callbacks__EarlyStopping_2__patience=9)
    assert members(net, blobs)[1] == "stacked torch"


def sort_batch(items):
    return default_collate(sorted(items, key=lambda item: item[0][0]))


def shuffle_batch(items):
    return default_collate(random.sample(items, len(items)))


class Mirrored(Dataset):
    """Swapping the two features swaps the classes 1 and 2."""

    def transform(self, X, y):
        if y is not None and X.sum() > 3:
            return X[::-1].copy(), -y % 3
        return super().transform(X, y)


def soft_targets(blobs):
    return {"targets": np.eye(3)[blobs[1]] * 0.7 + np.eye(3)[blobs[2]] * 0.3}


def test_soft_targets_and_weights_follow_rows_that_a_collate_fn_sorts(blobs):
    soft = soft_targets(blobs) | {"weights": np.arange(240) % 5 + 1.0}
    net = short_net(iterator_train__collate_fn=sort_batch)
    assert_same_weights(final(net, blobs, **soft), final(short_net(), blobs, **soft))


@pytest.mark.parametrize(
    "options", [{"dataset": Mirrored}, {"iterator_train__collate_fn": shuffle_batch}]
)
def test_rows_that_cannot_be_followed_train_on_the_labels_of_their_batch(blobs, options):
    net = short_net(**options)
    assert_same_weights(final(net, blobs, **soft_targets(blobs)), final(net, blobs))
    with pytest.warns(EstimatorWarning, match="without weights"):
        final(net, blobs, weights=np.arange(240) + 1.0)


class SortingLoader(DataLoader):
    def __init__(self, dataset, **options):
        order = sorted(range(len(dataset)), key=lambda row: dataset[row][0][0])
        super().__init__(dataset, sampler=order, **options)


def last_batch_first(dataset, **options):
    return list(DataLoader(dataset, **options))[::-1]


class SortedDataset(Dataset):
    def __init__(self, X, y=None):
        order = X[:, 0].argsort()
        super().__init__(X[order], None if y is None else y[order])


def out_of_order(**options):
    return EPDClassifier(short_net(**options))


SORTING = {"iterator_valid": SortingLoader}


@pytest.mark.parametrize(
    "model",
    [
        out_of_order(iterator_valid__collate_fn=sort_batch, dataset=Mirrored),
        out_of_order(iterator_valid__shuffle=True),
        out_of_order(iterator_valid__sampler=list(range(79, -1, -1))),
        out_of_order(iterator_valid=partial(DataLoader, shuffle=True)),
        out_of_order(iterator_valid=partial(DataLoader, drop_last=True), batch_size=16),
        out_of_order(iterator_valid=last_batch_first, batch_size=64),
        out_of_order(dataset=SortedDataset),
        out_of_order(**SORTING),
        EPDClassifier(CalibratedClassifierCV(short_net(**SORTING))),
        EPDClassifier(UNTRAINABLE, final_estimator=make_pipeline(short_net(**SORTING))),
        EPDRegressor(NeuralNetRegressor(Dense, module__n_out=1, **SORTING)),
    ],
)
def test_predictions_out_of_order_are_refused(blobs, model):
    rows = blobs[0][:, 0].argsort()  # so that sorting moves no row that the fit sees
    with pytest.raises(ValueError, match="reorders or drops rows"):
        model.fit(blobs[0][rows], blobs[1][rows])


def test_a_loader_and_a_dataset_that_keep_the_order_are_taken(blobs):
    net = short_net(iterator_valid=partial(DataLoader, shuffle=False), dataset=Mirrored)
    assert members(net, blobs)[0].shape == (3, 80, 3)


@pytest.mark.parametrize(
    "options", [{"criterion": nn.NLLLoss}, {"predict_nonlinearity": None}, {"module__n_out": 2}]
)
def test_a_final_net_that_gives_no_probabilities_is_refused_before_any_member(blobs, options):
    with pytest.raises(ValueError, match="final_estimator cannot be used"):
        EPDClassifier(UNTRAINABLE, final_estimator=short_net(**options)).fit(*blobs[:2])


class Autocast(Dense):
    def forward(self, X):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(X)


class Halved(Dense):
    def __init__(self, n_out=3, dtype=torch.bfloat16):
        super().__init__(n_out=n_out)
        self.to(dtype)


SCORED = {"train_split": ValidSplit(5), "callbacks": [callbacks.EarlyStopping("valid_acc")]}


@pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
@pytest.mark.parametrize(
    ("net", "dtype", "engine"),
    [
        (short_net(), torch.bfloat16, "skorch"),
        (short_net(Autocast, **SCORED), torch.float32, "auto"),
        (make_pipeline(short_net(Autocast, **SCORED)), torch.float32, "skorch"),
        (short_net(Halved), torch.bfloat16, "auto"),
        (short_net(Halved(dtype=torch.half), optimizer=optim.SGD, lr=0.5), torch.half, "auto"),
    ],
)
def test_a_net_in_half_precision(blobs, net, dtype, engine):
    X, weights = torch.tensor(blobs[0]).to(dtype), torch.full((240,), 2, dtype=dtype)
    model = EPDClassifier(net, 3, member_epochs=2, engine=engine, random_state=0)
    assert model.fit(X, blobs[1], weights).score(X, blobs[2]) > 0.9
    assert_allclose(model.predict_proba(X).sum(axis=1), 1, atol=1e-5)
    assert b"skepd" not in pickle.dumps(model.estimator_)


def test_a_regressor_in_half_precision(blobs):
    X, y = torch.tensor(blobs[0]).bfloat16(), torch.tensor(blobs[0][:, 0]).bfloat16()
    net = NeuralNetRegressor(Halved, module__n_out=1, max_epochs=3, batch_size=32, lr=0.1)
    model = EPDRegressor(net, 3, member_epochs=3, random_state=0)
    assert model.fit(X, y, sample_weight=np.arange(240) % 2 + 1).score(X, blobs[0][:, 0]) > 0.8


def test_probabilities_in_bfloat16_are_read_as_their_values(blobs):
    logits = torch.tensor(3 * np.eye(3)[blobs[2]] + blobs[0][:, :1] / 9, requires_grad=True)
    proba, soft = logits.softmax(1).bfloat16(), torch.eye(3)[blobs[1]].bfloat16()
    values = proba.detach().float().numpy()
    assert audit_proba(blobs[1], proba).equals(audit_proba(blobs[1], values))
    for classes in (None, [0, 1, 2]):
        issues = audit_proba(None, proba, given_proba=soft, classes=classes)
        assert issues.equals(audit_proba(None, values, given_proba=soft.float().numpy()))


class OwnPipeline(Pipeline):
    def fit(self, X, y):
        return super().fit(X, y)


@pytest.fixture
def pretrained(blobs, tmp_path):
    saver = callbacks.TrainEndCheckpoint(dirname=str(tmp_path))
    return small_net(callbacks=[saver]).fit(blobs[0], blobs[2]), saver


@pytest.mark.parametrize("how", ["warm", "skorch", "class weights", "own pipeline", "callback"])
def test_pretrained_weights_are_where_every_fit_starts(blobs, pretrained, tmp_path, how):
    source, saver = pretrained
    settings = {"criterion__weight": torch.tensor([1.0, 2, 3])} if how == "class weights" else {}
    if how == "callback":
        saver.f_optimizer = None  # it would bring its learning rate along
        net = short_net(lr=0, callbacks=[callbacks.LoadInitState(saver)])
    else:
        net = short_net(lr=0, warm_start=True, **settings).initialize()
        net.load_params(f_params=tmp_path / "train_end_params.pt")
    estimator = OwnPipeline([("net", net)]) if how == "own pipeline" else net
    model = EPDClassifier(
        estimator, 3, member_epochs=1, engine="skorch" if how == "skorch" else "auto"
    )
    model.fit(*blobs[:2])
    assert_allclose(model.held_out_proba_, source.predict_proba(blobs[0]), atol=1e-5)
    assert_allclose(model.predict_proba(blobs[0]), source.predict_proba(blobs[0]), atol=1e-5)


@pytest.mark.parametrize("engine", ["auto", "skorch"])
def test_a_warm_start_goes_on_with_its_optimiser_and_schedule(blobs, engine):
    schedule = callbacks.LRScheduler("ExponentialLR", gamma=0.7)
    net = short_net(warm_start=True, callbacks=[schedule]).fit(*blobs[:2])
    with pytest.warns(LeakageWarning, match="already trained"):
        make_learner(net).check(training_set(blobs))
    assert_allclose(members(net, blobs, engine)[0], members(net, blobs, "skorch")[0], atol=1e-4)
    assert_same_weights(final(net, blobs, engine), net.fit(*blobs[:2]))


def test_a_cache_does_not_outlive_the_weights_that_members_load(blobs, pretrained):
    source, saver = pretrained
    learner = make_learner(short_net(callbacks=[callbacks.LoadInitState(saver)]))
    before = fingerprint(learner)
    assert fingerprint(learner) == before
    source.fit(*blobs[:2])
    learner = make_learner(short_net(callbacks=[callbacks.LoadInitState(saver)]))
    assert fingerprint(learner) != before


def test_starts_that_cannot_be_honoured_or_may_leak_get_a_warning(blobs, pretrained):
    resumes = short_net(callbacks=[pretrained[1], callbacks.LoadInitState(pretrained[1])])
    with pytest.warns(LeakageWarning, match="LoadInitState"):
        make_learner(resumes).check(training_set(blobs))
    with pytest.warns(EstimatorWarning, match="gradient hooks"):
        make_learner(short_net(LateHook())).check(training_set(blobs))


@pytest.mark.parametrize("wrap", [lambda net: net, make_pipeline], ids=["net", "pipeline"])
def test_a_fitted_net_whose_class_has_no_importable_name_reaches_a_worker(blobs, wrap):
    class Local(Dense):
        pass

    learner = make_learner(wrap(short_net(Local, warm_start=True).fit(*blobs[:2])))
    received = pickle.loads(cloudpickle.dumps(learner))
    plan, data = list(plan_members(blobs[1], None, 3, 1 / 3, 0))[:1], training_set(blobs)
    here, there = (train_members(x, data, plan, Checkpoints((1,))) for x in (learner, received))
    assert_allclose(here[0].proba, there[0].proba)


class Embedded(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Embedding(30, 4), nn.Flatten(), nn.Linear(8, 3))


@pytest.mark.parametrize(
    ("module", "dtype"), [(Embedded, "uint8"), (Embedded, "Int64"), (Dense, "int64")]
)
def test_a_table_of_integers_comes_in_the_type_that_the_module_takes(module, dtype):
    y = np.arange(90) % 3
    X = pd.DataFrame({"a": 10 * y, "b": np.arange(90) // 3}, dtype=dtype)
    array = X.to_numpy(np.int64 if module is Embedded else np.float32)
    model = EPDClassifier(short_net(module), 3, targets="votes", random_state=0)
    assert_allclose(model.fit(X, y).predict_proba(X), model.fit(array, y).predict_proba(array))


def test_the_generator_of_an_apple_gpu_is_put_back(monkeypatch):
    state = ["the user's"]
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda device: state[0])
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda own, device: state.insert(0, own))
    monkeypatch.setattr(torch.mps, "manual_seed", lambda seed: state.insert(0, seed))
    with _seeding.seeded_globally(7, "mps"):
        assert state[0] == 7
    assert state[0] == "the user's"
