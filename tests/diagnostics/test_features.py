import numpy as np
import pytest
import torch
from imblearn.pipeline import make_pipeline as make_sampler_pipeline
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn

from skepd import EPDClassifier
from skepd.diagnostics._features import hidden_features
from skepd.models import FFTInceptionNet, make_net
from skepd.noise import NoiseTransition, NoisyLabelClassifier

X = np.random.default_rng(0).normal(size=(150, 4)).astype(np.float32)
Y = (X[:, 0] > 0).astype(np.int64)


class DefinedBackwards(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(5, 2)
        self.middle = nn.Linear(3, 5)
        self.first = nn.Linear(4, 3)
        self.relu = nn.ReLU(inplace=True)
        self.dropout = nn.Dropout(0.5)

    def forward(self, X):
        return self.head(self.dropout(self.relu(self.middle(self.relu(self.first(X))))))


@pytest.fixture(scope="module")
def net():
    return make_net(DefinedBackwards, max_epochs=1).fit(X, Y)


def through_head(net, features):
    return softmax(net.module_.head(torch.tensor(features)).detach().numpy(), axis=1)


def test_a_net_gives_the_input_of_the_last_layer_that_runs(net):
    state = torch.get_rng_state()
    features, source = hidden_features(net, X.astype(float), None)
    assert torch.equal(torch.get_rng_state(), state)
    assert source == "the input of the layer 'head'"
    np.testing.assert_allclose(through_head(net, features), net.predict_proba(X), atol=1e-6)
    assert not net.module_.head._forward_hooks


class WithPositions(nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(4))
        self.body = nn.Linear(4, 5)
        self.head = wrap(nn.Linear(5, 2, bias=False))

    def forward(self, X):
        return self.head(self.body(X + self.positions))


@pytest.mark.parametrize("wrap", [lambda layer: layer, nn.utils.parametrizations.weight_norm])
def test_a_net_with_a_parameter_of_its_own_is_not_its_own_last_layer(wrap):
    net = make_net(WithPositions, module__wrap=wrap).initialize()
    features, source = hidden_features(net, X, None)
    assert source == "the input of the layer 'head'"
    np.testing.assert_allclose(through_head(net, features), net.predict_proba(X), atol=1e-6)


def test_a_named_layer_gives_its_output_before_anything_overwrites_it(net):
    expected = net.module_.first(torch.tensor(X)).detach()
    np.testing.assert_allclose(hidden_features(net, X, "first")[0], expected, atol=1e-6)


def test_the_fft_nets_pooling_layer_is_reached_by_name():
    net = make_net(FFTInceptionNet).initialize()
    assert hidden_features(net, np.ones((3, 2032)), "pooling")[0].shape == (3, 40)


@pytest.mark.filterwarnings("ignore:The members")
def test_epd_in_a_pipeline_gives_its_final_nets_features():
    epd = EPDClassifier(make_net(DefinedBackwards, max_epochs=1), 3, member_epochs=1)
    model = make_pipeline(StandardScaler(), epd.set_params(random_state=0)).fit(X.astype(float), Y)
    features, _ = hidden_features(model, X.astype(float), None)
    np.testing.assert_allclose(
        through_head(epd.estimator_, features), model.predict_proba(X), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_an_mlp_gives_its_last_hidden_layer(activation):
    mlp = MLPClassifier((3, 5), activation=activation, max_iter=2, random_state=0).fit(X, Y)
    logits = hidden_features(mlp, X, None)[0] @ mlp.coefs_[-1] + mlp.intercepts_[-1]
    np.testing.assert_allclose(expit(logits[:, 0]), mlp.predict_proba(X)[:, 1], rtol=1e-5)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: model[:-1],
        lambda model: make_pipeline("passthrough", model),
        lambda model: make_sampler_pipeline(NoiseTransition(random_state=0), *model),
        lambda model: NoisyLabelClassifier(model, NoiseTransition(random_state=0)),
        lambda model: GridSearchCV(model, {}, cv=2),
        lambda model: FrozenEstimator(model.fit(X, Y)),
    ],
)
def test_a_pipeline_gives_its_last_steps_input_however_it_is_wrapped(wrap):
    model = wrap(make_pipeline(MinMaxScaler(), StandardScaler(), LogisticRegression())).fit(X, Y)
    for layer, scaler in [(None, StandardScaler()), ("minmaxscaler", MinMaxScaler())]:
        features, _ = hidden_features(model, X, layer)
        np.testing.assert_allclose(features, scaler.fit_transform(X), atol=1e-5)


def test_bad_input_is_named(net):
    with pytest.raises(ValueError, match="Choose from: head, middle, first"):
        hidden_features(net, X, "pooling")
    with pytest.raises(ValueError, match="runs 2 times"):
        hidden_features(net, X, "relu")
    with pytest.raises(ValueError, match="turns them into numbers"):
        hidden_features(None, ["a text", "another"], None)
    with pytest.raises(TypeError, match="skorch model"):
        hidden_features(net.module_, X, None)
    for unfitted in (make_net(DefinedBackwards), EPDClassifier(), LogisticRegression()):
        with pytest.raises(NotFittedError):
            hidden_features(unfitted, X, None)
