"""What each noise_model finds and claims, and the columns that come with it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from xgboost import XGBClassifier

from benchmarks.real_problems import load_real, make_base
from skepd import EPDClassifier, NoiseTransition, audit_labels, audit_proba
from skepd.datasets import load_mnist
from tests.doubles import Spy, numbered

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
LOGISTIC = LogisticRegression(max_iter=500)


def fit(X, y, base=LOGISTIC, seed=0, verified=None, trusted=None, **options):
    model = EPDClassifier(base, random_state=seed, **options)
    return model.fit(X, y, verified=verified, trusted=trusted)


def flipped(y, rate, seed=0):
    return NoiseTransition("symmetric", rate, random_state=seed).fit_transform(y)


@pytest.mark.parametrize("name", ["labelme", "ag-news"])
def test_peoples_errors_are_found_and_their_twins_left_alone(data_home, name):
    real, twin = (load_real(data_home, name, labels, 0) for labels in ("given", "true"))
    base, is_wrong = make_base("logistic", real, 0), real.y_given != real.y_true
    issues = audit_labels(base, real.X_train, real.y_given, random_state=0)
    assert is_wrong[issues.is_issue].mean() > 0.5
    assert issues.is_issue[is_wrong].mean() > 0.2
    assert np.mean((1 - issues.label_quality - is_wrong) ** 2) < 0.15
    assert issues.attrs["noise_rate_interval"][0] <= is_wrong.mean()
    assert issues.attrs["noise_rate_interval"][1] == 1
    issues = audit_labels(base, twin.X_train, twin.y_given, random_state=0)
    assert issues.attrs["noise_rate_interval"][0] == 0
    assert_array_equal(issues.corrected_label, twin.y_true)


def test_a_little_noise_among_digits_is_found(data_home):
    X, y = (each[:2000] for each in load_mnist(data_home)[:2])
    X, given = PCA(40, random_state=0).fit_transform(X.reshape(2000, -1)), flipped(y, 0.05, 1)
    assert fit(X, given, seed=1).label_issues().is_issue[given != y].mean() >= 0.5


def test_the_assumption_changes_the_verdict_but_not_the_low_end_or_the_final_model():
    X, y = make_blobs(3000, centers=[[0], [3]], random_state=0)
    default, random = (fit(X, flipped(y, 0.15), noise_model=each) for each in ("any", "random"))
    assert 0 < default.noise_rate_interval_[0] == random.noise_rate_interval_[0]
    assert random.noise_rate_interval_[1] < 0.25 < default.noise_rate_interval_[1] == 1
    assert default.label_issues().is_issue.sum() > random.label_issues().is_issue.sum()
    assert_array_equal(default.predict_proba(X), random.predict_proba(X))


def test_classes_well_apart_need_no_prior():
    X, y = make_blobs(2000, centers=5 * np.eye(3), random_state=0)
    assert fit(X, y).label_issues().is_issue.mean() <= 0.02
    model = fit(X, flipped(y, 0.2))
    assert model.noise_rate_interval_[0] >= 0.15
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.04)


def test_the_rate_does_not_hang_on_the_seed():
    X, y = make_blobs(800, centers=[[0, 0], [2, 0], [1, 1.73]], random_state=0)
    given = flipped(y, 0.4)
    rates = [fit(X, given, seed=seed).noise_rate_ for seed in range(8)]
    assert np.ptp([*rates, np.mean(given != y)]) < 0.15


def test_the_interval_allows_for_errors_that_go_one_way():
    holds = 0
    for seed in range(13):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(5000, 5)), rng.integers(2, size=5000)
        X[:, 0] += 2 * y
        given = y * (rng.random(5000) > 0.3)
        issues = audit_labels(LOGISTIC, X, given, random_state=seed, noise_model="random")
        low, high = issues.attrs["noise_rate_interval"]
        holds += low <= np.mean(given != y) <= high
    assert holds >= 11


@pytest.mark.parametrize("seed", range(2))
def test_a_review_that_was_written_into_y_does_not_hide_the_other_errors(seed):
    X, y = make_classification(2000, n_classes=3, n_informative=5, class_sep=1.2, random_state=seed)
    given = flipped(y, 0.2, seed)
    trusted = fit(X, given).label_issues().label_quality.rank(method="first").to_numpy() <= 200
    given[trusted] = y[trusted]
    assert fit(X, given, trusted=trusted).noise_rate_ > np.mean(given != y) / 2
    random = fit(X, given, trusted=trusted, noise_model="random")
    assert random.noise_rate_interval_[1] > np.mean(given != y)


@pytest.mark.parametrize(
    ("base", "n_stray"),
    [(XGBClassifier(n_jobs=1), 1), (make_pipeline(KBinsDiscretizer(), LOGISTIC), 0)],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_coarse_members_on_few_rows_still_find_the_noise(base, n_stray):
    X, y = make_blobs(1300, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
    given = flipped(y[:300], 0.15)
    given[:n_stray] = 3
    model = fit(X[:300], given, base)
    assert model.label_issues().is_issue[given != y[:300]].mean() > 0.8
    assert model.score(X[300:], y[300:]) >= 0.98 or not n_stray


def test_errors_that_go_one_way_between_clear_classes_have_a_minimum():
    X, y = make_blobs(3000, centers=[[0, 0], [9, 9]], random_state=0)
    given = y | (np.random.default_rng(0).random(3000) < 0.4)
    model = fit(X, given)
    assert 0.13 < model.noise_rate_interval_[0] <= np.mean(given != y)
    assert model.caveats_ == ()


def test_errors_from_a_large_class_are_cleaned_though_the_small_one_has_the_clearest_rows():
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.2).astype(int)
    X, given = rng.normal(size=(2000, 2)) + 3.5 * np.eye(2)[y], y | (rng.random(2000) < 0.3)
    proba = cross_val_predict(LOGISTIC, X, given, cv=3, method="predict_proba")
    assert np.mean(audit_proba(given, proba).corrected_label != y) < 0.08


def swapped_digits(rate, seed):
    """Exactly this share of each, since chance could make the wrong label the commoner."""
    X, y = load_digits(return_X_y=True)
    given, rng = y.copy(), np.random.default_rng(seed)
    for digit, other in (1, 7), (7, 1):
        rows = np.flatnonzero(y == digit)
        given[rng.choice(rows, round(rate * len(rows)), replace=False)] = other
    return X / 16, y, given


@pytest.mark.parametrize("noise_model", ["any", "random"])
@pytest.mark.parametrize("rate", [0.4, 0.45])
@pytest.mark.parametrize("seed", range(3))
def test_two_classes_that_swap_many_labels_are_not_merged(noise_model, rate, seed):
    X, y, given = swapped_digits(rate, seed)
    model = fit(X, given, seed=seed, noise_model=noise_model)
    issues = model.label_issues()
    for labels in (issues.corrected_label, issues.suggested_label, model.predict(X)):
        assert recall_score(y, labels, average=None).min() > 0.4
    assert model.noise_rate_interval_[0] <= np.mean(given != y)


def test_classes_that_swap_many_labels_are_still_cleaned_if_the_features_part_them():
    X, y = make_blobs(20_000, centers=4 * np.eye(10), random_state=0)
    is_wrong = (np.random.default_rng(0).random(len(y)) < 0.42) & (y < 2)
    model = fit(X, np.where(is_wrong, 1 - y, y))
    assert recall_score(y, model.label_issues().corrected_label, average=None).min() > 0.8


def test_annotators_are_not_cleared_of_errors_between_classes_that_stand():
    n_named = 0
    for seed in range(5):
        X, y, given = swapped_digits(0.45, seed)
        model = EPDClassifier(LOGISTIC, noise_model="random", random_state=seed)
        model.fit(X, given, annotators=np.arange(len(y)) % 3)
        if "unjudged_classes" in model.caveats_:
            n_named += 1
            assert model.annotator_report().accuracy_low.max() < np.mean(given == y)
    assert n_named


def test_classes_that_cannot_be_told_apart_stand_and_are_both_still_suggested():
    n_named = 0
    for seed in range(5):
        X, y, given = swapped_digits(0.45, seed)
        given[:400] = -1
        issues = fit(X, given, unlabeled=-1).label_issues()
        assert issues.suggested_label[:400].value_counts()[[1, 7]].min() >= 20
        if named := issues.attrs.get("unjudged_classes"):
            n_named += 1
            assert named == (1, 7)
            assert issues.attrs["noise_rate"] == pytest.approx(
                np.mean((given != y)[400:]), abs=0.04
            )
            assert_array_equal(
                *(each[np.isin(given, named)] for each in (issues.corrected_label, given))
            )
    assert n_named


MATRIX = np.array([[0.95, 0.05], [0.3, 0.7]])


def test_a_known_matrix_gives_a_narrow_interval_that_holds():
    holds, widths = [], []
    for seed in range(20):
        X, y = make_blobs(2000, centers=[[0], [1]], random_state=seed)
        given = NoiseTransition(matrix=MATRIX, random_state=seed).fit_transform(y)
        proba = LogisticRegression().fit(X, given).predict_proba(X)
        low, high = audit_proba(given, proba, noise_model=MATRIX).attrs["noise_rate_interval"]
        holds.append(low <= np.mean(given != y) <= high)
        widths.append(high - low)
    assert np.mean(holds) >= 0.9
    assert max(widths) < 0.06


def test_a_known_matrix_in_any_form_corrects_the_final_model():
    X, y = make_blobs(4000, centers=[[0], [1]], random_state=0)
    names = np.array(["ill", "well"])
    given = names[NoiseTransition(matrix=MATRIX, random_state=0).fit_transform(y)]
    table = pd.DataFrame(MATRIX, names, names).iloc[::-1]
    forms = (MATRIX, MATRIX.tolist(), table, NoiseTransition(matrix=MATRIX))
    first, *others = (fit(X, given, noise_model=each) for each in forms)
    assert first.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.03)
    assert_allclose(first.noise_transition_, MATRIX, atol=0.03)
    for other in others:
        assert_array_equal(other.label_proba_, first.label_proba_)
    search = GridSearchCV(first, {"noise_model": ["any", forms[-1]]}, cv=2, error_score="raise")
    assert len(set(search.fit(X, given).cv_results_["mean_test_score"])) == 2


def test_a_bare_matrix_follows_the_order_of_classes():
    X, y = make_blobs(1000, centers=[[0], [3]], random_state=0)
    given = NoiseTransition(matrix=MATRIX, random_state=0).fit_transform(y)
    proba = LogisticRegression().fit(X, given).predict_proba(X)
    turned = audit_proba(given, proba[:, ::-1], classes=[1, 0], noise_model=MATRIX[::-1, ::-1])
    assert turned.equals(audit_proba(given, proba, noise_model=MATRIX))


def test_a_known_matrix_allows_for_trusted_rows_that_were_corrected():
    X, y = make_blobs(1000, centers=[[0], [3]], random_state=0)
    trusted = np.arange(1000) < 500
    given = np.where(trusted, y, flipped(y, 0.2))
    model = fit(X, given, trusted=trusted, noise_model=NoiseTransition("symmetric", 0.2))
    assert model.noise_rate_interval_[0] <= np.mean(given != y) <= model.noise_rate_interval_[1]


@pytest.mark.parametrize("options", [{"base": GaussianNB()}, {"targets": "filter"}, {}], ids=str)
def test_a_row_without_a_label_is_corrected_to_its_suggestion(options):
    X, y = make_classification(600, n_classes=3, n_informative=5, class_sep=1.5, random_state=0)
    given = np.where(np.arange(600) % 3, flipped(y, 0.2), -1)
    model = fit(X, given, unlabeled=-1, **options)
    for issues in (model.label_issues(), audit_labels(model, X, given)):
        assert_array_equal(issues.corrected_label[::3], issues.suggested_label[::3])


@pytest.mark.parametrize(
    ("noise_model", "message"),
    [
        (["any"], "'any', 'random'"),
        ([[1, 0], [1]], "'any', 'random'"),
        (NoiseTransition, "'any', 'random'"),
        ("anything", "'any', 'random'"),
        (0.2, "'any', 'random'"),
        (None, "'any', 'random'"),
        (MATRIX, "each of the 3 classes"),
        (np.full((3, 3), 0.5), "must sum to 1"),
        (np.full((3, 3), 1 / 3), "tell them apart"),
    ],
)
def test_a_bad_noise_model_is_refused_before_any_training(blobs, noise_model, message):
    spy = Spy()
    Spy.log.clear()
    with pytest.raises(ValueError, match=message):
        fit(numbered(blobs[1]), blobs[1], spy, noise_model=noise_model)
    assert not Spy.log


def test_a_known_matrix_is_not_ignored_beside_several_answers(blobs):
    X, given, true = blobs
    with pytest.raises(ValueError, match="one label a row"):
        audit_labels(LOGISTIC, X, annotations=np.c_[given, true], noise_model=np.eye(3))


@pytest.mark.parametrize("rule", ["auto", "votes", "blend", "threshold", "filter"])
def test_corrected_labels_are_those_of_the_final_fit(blobs, rule):
    X, given, _ = blobs
    model = fit(X, given, targets=rule)
    issues = model.label_issues()
    trained_on = np.where(model.sample_weight_ > 0, model.targets_.argmax(axis=1), given)
    is_tied = np.sort(model.targets_)[:, -1] == np.sort(model.targets_)[:, -2]
    assert_array_equal(issues.corrected_label[~is_tied], trained_on[~is_tied])
    assert issues.equals(audit_labels(model, X, given))


def test_a_model_that_takes_no_weights_corrects_the_rows_that_it_drops(blobs):
    X, given, true = blobs
    model = fit(X, given, KNeighborsClassifier(25))
    corrected = model.label_issues().corrected_label
    assert_array_equal(corrected != given, model.sample_weight_ == 0)
    assert np.mean(corrected == true) > 0.98


def test_the_alternative_is_the_likeliest_other_class(blobs):
    X, given, true = blobs
    given[::9] = -1
    model = fit(X, given, unlabeled=-1, verified=np.where(np.arange(240) < 40, true, None))
    issues = model.label_issues()
    assert (issues.alternative_label != given).all()
    is_open = ~issues.is_verified
    others = np.where(np.arange(3) == given[:, None], -1, model.label_proba_)
    assert_array_equal(issues.alternative_label[is_open], others.argmax(axis=1)[is_open])
    assert_array_equal(issues.corrected_label[:40], true[:40])
    assert_array_equal(issues.corrected_label[given < 0], issues.suggested_label[given < 0])


def test_caveats_are_codes_on_the_model_and_on_its_table(blobs):
    X, given, _ = blobs
    assert fit(X, given).caveats_ == ()
    overlapping = make_blobs(2000, centers=[[0], [0.75]], random_state=0)
    cases = {
        "chance_level": (0 * X, given),
        "class_overlap": overlapping,
        "unjudged_classes": (X, np.r_[7, given[1:]]),
    }
    for code, data in cases.items():
        model = fit(*data)
        assert model.caveats_ == model.label_issues().attrs["caveats"] == (code,)
        assert audit_labels(model, *data).attrs["caveats"] == (code,)
