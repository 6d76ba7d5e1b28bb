"""Several annotators, one annotator a row, and rules."""

import pickle
import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from skepd import EPDClassifier, audit_labels, audit_proba
from skepd._data._given import check_given
from skepd.exceptions import AnnotatorWarning, ChanceLevelWarning, RowOrderWarning
from tests.doubles import Spy, numbered, small_net

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.ClassOverlapWarning")

N = 900
X, TRUE = make_blobs(N, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
# Features that leave the labels more to say.
VAGUE = make_blobs(N, centers=[[0, 0], [1.5, 0], [0, 1.5]], random_state=0)[0]
NAMES = np.array(["cat", "dog", "fox"])
ACCURACY = pd.Series([0.95, 0.9, 0.8, 0.6, 0.45, 0.35], list("ABCDEF"))


def answers_of(accuracies, true=TRUE, seed=0):
    rng, shape = np.random.default_rng(seed), (len(true), len(accuracies))
    wrong = (true[:, None] + rng.integers(1, 3, shape)) % 3
    return np.where(rng.random(shape) < np.asarray(accuracies), true[:, None], wrong)


FULL = answers_of(ACCURACY)
IS_ASKED = np.random.default_rng(1).random(FULL.shape).argsort(axis=1) < 3
TABLE = pd.DataFrame(FULL, columns=ACCURACY.index).where(IS_ASKED)
MAJORITY = TABLE.mode(axis=1)[0].to_numpy(int)
WHO = np.random.default_rng(2).integers(6, size=N)
SINGLE = FULL[np.arange(N), WHO]


def model(base=None, **options):
    return EPDClassifier(base or GaussianNB(), 3, random_state=0, **options)


def held_out(y):
    return cross_val_predict(GaussianNB(), X, y, method="predict_proba")


def right(issues):
    return np.mean(issues.suggested_label == TRUE)


@pytest.fixture(scope="module", autouse=True)
def one_round():
    """The others repeat it, which would only cost time here."""
    with patch("skepd._audit._CROWD_ROUNDS", 1):
        yield


@pytest.fixture(scope="module")
def fitted():
    return model().fit(X, annotations=TABLE)


def test_all_the_answers_beat_their_majority():
    fitted = model().fit(VAGUE, annotations=TABLE)
    issues, flattened = fitted.label_issues(), model().fit(VAGUE, MAJORITY).label_issues()
    assert right(issues) > max(right(flattened), np.mean(MAJORITY == TRUE)) + 0.03
    assert_array_equal(issues.n_annotations, 3)
    has_majority = TABLE.nunique(axis=1) < 3
    assert_array_equal(issues.given_label[has_majority], MAJORITY[has_majority])
    low, high = fitted.noise_rate_interval_
    assert low < np.mean(issues.given_label != TRUE) < high < low + 0.08
    assert fitted.classes_.dtype.kind == "i"


def test_the_report_holds_each_annotators_accuracy(fitted):
    report = pickle.loads(pickle.dumps(fitted)).annotator_report()
    assert_array_equal(report.n_labels, TABLE.count())
    assert_allclose(report.accuracy, ACCURACY, atol=0.06)
    assert ACCURACY.between(report.accuracy_low, report.accuracy_high).all()
    assert (report.accuracy_high - report.accuracy_low).max() < 0.15
    assert b"skepd._" not in pickle.dumps(fitted)


def test_the_report_names_the_usual_confusion():
    answers = NAMES[answers_of([0.9] * 3)]
    answers[(TRUE == 2) & (np.arange(N) % 2 == 0), 1] = "dog"
    report = model().fit(X, annotations=answers).annotator_report()
    assert report.loc[1, ["confuses", "confused_with"]].tolist() == ["fox", "dog"]


def test_groups_widen_an_annotators_interval():
    groups, answers = np.arange(N) // 90, answers_of([0.95] * 3)
    answers[groups < 2, 0] = (TRUE[groups < 2] + 1) % 3
    widths = []
    for each in (None, groups):
        first = audit_proba(None, held_out(TRUE), annotations=answers, groups=each)
        first = first.attrs["annotators"][0]
        widths.append(first["accuracy_high"] - first["accuracy_low"])
    assert widths[1] > 4 * widths[0]


def as_dicts(table):
    return [row.dropna().to_dict() for _, row in table.iterrows()]


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (as_dicts(TABLE), {}),
        (pd.Series([dict(reversed(row.items())) for row in as_dicts(TABLE)]), {}),
        (TABLE.to_numpy(), {}),
        (TABLE.astype("Int64"), {}),
        (TABLE.astype("category"), {}),
        (TABLE.astype(pd.SparseDtype(float)), {}),
        (TABLE.fillna(-1).astype(int), {"unlabeled": -1}),
        (TABLE.astype(object).where(IS_ASKED, None).to_numpy().tolist(), {}),
    ],
    ids=["dicts", "reversed", "array", "nullable", "category", "sparse", "-1", "lists"],
)
def test_every_form_of_the_table_is_the_same_evidence(form, options):
    expected = check_given(None, N, annotations=TABLE)
    found = check_given(None, N, options.get("unlabeled"), annotations=form)
    assert_array_equal(found.classes, expected.classes, strict=True)
    for name in ("rows", "annotators", "labels"):
        assert_array_equal(getattr(found.annotations, name), getattr(expected.annotations, name))


def test_text_answers_with_blank_cells(fitted):
    texts = pd.DataFrame(np.where(IS_ASKED, NAMES[FULL], " "), columns=TABLE.columns)
    own = model().fit(X, annotations=texts)
    assert_array_equal(own.label_proba_, fitted.label_proba_)
    assert_array_equal(own.predict(X), NAMES[fitted.predict(X)])


@pytest.mark.parametrize("base", [GaussianNB(), KNeighborsClassifier()])
def test_y_is_judged_but_not_counted(base):
    first, second = (model(base).fit(X, y, annotations=TABLE) for y in (MAJORITY, FULL[:, 5]))
    assert_array_equal(first.label_proba_, second.label_proba_)
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert second.noise_rate_ == pytest.approx(np.mean(FULL[:, 5] != TRUE), abs=0.03)


@pytest.mark.parametrize("n_read_again", [60, 300])
def test_y_is_learned_from_where_only_a_sample_was_read_again(n_read_again):
    y, table = answers_of([0.8], seed=5)[:, 0], pd.DataFrame(answers_of([0.9] * 2)[:n_read_again])
    table = table.reindex(range(N))
    with pytest.warns(AnnotatorWarning, match="y counts as one more annotator"):
        own = model().fit(X, y, annotations=table)
    assert own.sample_weight_.all()
    assert own.annotator_report().accuracy["(y)"] == pytest.approx(0.8, abs=0.05)
    assert own.noise_rate_interval_[0] < np.mean(y != TRUE) < own.noise_rate_interval_[1]
    by_hand = model().fit(X, y, annotations=table.assign(y=y))
    assert_array_equal(own.label_proba_, by_hand.label_proba_)


@pytest.mark.parametrize("y", [MAJORITY, FULL[:, 3]], ids=["majority", "column"])
def test_a_y_that_repeats_the_answers_is_not_counted_twice(y):
    table = (TABLE if y is MAJORITY else pd.DataFrame(FULL))[:300].reindex(range(N))
    with pytest.warns(AnnotatorWarning, match="y repeats the answers"):
        assert len(check_given(y, N, annotations=table).annotations.names) == 6


def test_odd_annotators_and_rows_without_answers(fitted):
    table = TABLE.assign(never=np.nan, once=np.nan, always=1.0, often=np.nan)
    table.loc[20, "once"] = 2
    table.loc[::2, "often"] = 0
    table.loc[:9] = np.nan
    own = model().fit(X, annotations=table)
    issues, report = own.label_issues(), own.annotator_report()
    assert right(issues) > right(fitted.label_issues()) - 0.01
    assert issues[["given_label", "label_quality"]][:10].isna().all(axis=None)
    assert not issues.is_issue[:10].any()
    assert not own.sample_weight_[:10].any()
    assert report.loc["never", ["n_labels", "accuracy_low", "accuracy_high"]].tolist() == [0, 0, 1]
    assert np.isnan(report.accuracy["never"])
    assert report.accuracy_high["once"] - report.accuracy_low["once"] > 0.9
    assert_allclose(report.accuracy[["always", "often"]], 1 / 3, atol=0.05)


def test_an_annotator_who_swaps_the_classes_is_read_backwards():
    answers = np.c_[answers_of([0.7, 0.7, 0.7]), (TRUE + 1) % 3]
    assert right(audit_labels(GaussianNB(), X, annotations=answers, n_members=3)) > 0.99


def test_annotators_who_always_give_a_rare_label_do_not_take_over():
    rng = np.random.default_rng(0)
    true = rng.choice(3, 1500, p=[0.85, 0.1, 0.05])
    answers = answers_of([0.75] * 12, true)
    answers[:, :3] = 1
    answers = np.where(rng.random(answers.shape).argsort(axis=1) < 3, answers, np.nan)
    with_them, without = (
        audit_proba(None, np.full((1500, 3), 1 / 3), annotations=table).suggested_label == true
        for table in (answers, answers[:, 3:])
    )
    assert with_them.mean() == pytest.approx(without.mean(), abs=0.01)


def test_rules_that_repeat_the_features_do_not_outvote_people():
    people = np.where(IS_ASKED, FULL, np.nan)
    rules = np.column_stack([np.where(VAGUE[:, 0] > cut, 1, np.nan) for cut in (0.4, 0.6, 0.8, 1)])
    without, with_them = (
        right(audit_labels(model(), VAGUE, annotations=table))
        for table in (people, np.hstack([people, rules]))
    )
    assert with_them > without - 0.01


def test_features_do_not_make_errors_of_what_sleep_scorers_agree_on(data_home):
    """X is the neighbouring epochs' answers, which cannot show a stage that lasts one epoch."""
    answers = np.load(data_home / "crowd" / "dod-h.npz")["answers"][:8000]
    answers = answers[(answers >= 0).all(axis=1)]
    three, others = answers[:, :3], answers[:, 3:]
    votes = np.eye(5)[three].sum(axis=1)
    neighbours = np.hstack([np.roll(votes, by, axis=0) for by in (-2, -1, 1, 2)])
    issues = audit_labels(LogisticRegression(), neighbours, annotations=three, random_state=0)
    merged, majority = (issues[[name]].to_numpy() for name in ("suggested_label", "given_label"))
    assert np.mean(merged == others) > np.mean(majority == others) - 0.005
    assert np.mean((merged != majority)[votes.max(axis=1) > 1]) < 0.01


def test_answers_need_no_features():
    with pytest.warns(ChanceLevelWarning, match="rest on the answers alone"):
        issues = audit_proba(None, np.full((N, 3), 1 / 3), annotations=TABLE)
    assert right(issues) > np.mean(MAJORITY == TRUE) + 0.05


def test_a_rules_evidence_is_in_when_it_fires():
    rng, targets = np.random.default_rng(0), np.array([0, 0, 1, 1, 2, 2])
    fires = rng.random((N, 6)) < np.where(TRUE[:, None] == targets, 0.6, 0.02)
    rules = np.c_[np.where(fires, targets, np.nan), np.where(rng.random(N) < 0.7, 0, np.nan)]
    own = model().fit(X, annotations=rules)
    issues, report = own.label_issues(), own.annotator_report()
    assert right(issues) > np.mean(issues.given_label == TRUE) + 0.15
    assert report.accuracy[6] < 0.5 < 0.85 < report.accuracy[:6].min()
    assert own.score(X, TRUE) > 0.85


def test_a_class_that_never_wins_a_majority():
    table = TABLE.copy()
    table.iloc[np.flatnonzero(TABLE.nunique(axis=1) == 1)[0], 0] = 7
    assert model().fit(X, MAJORITY, annotations=table).classes_.tolist() == [0, 1, 2, 7]
    issues = audit_proba(MAJORITY, held_out(MAJORITY), annotations=table)
    assert issues.attrs["classes"] == (0, 1, 2, 7)


def test_knowing_who_gave_each_label_helps():
    without, told = (
        model().fit(VAGUE, SINGLE, annotators=who) for who in (None, ACCURACY.index[WHO])
    )
    assert right(told.label_issues()) > right(without.label_issues()) + 0.015
    report = told.annotator_report()
    assert ACCURACY.between(report.accuracy_low, report.accuracy_high).all()
    assert not report.accuracy_low.any()  # errors on hard items cannot be seen
    report = model(noise_model="random").fit(VAGUE, SINGLE, annotators=WHO).annotator_report()
    assert (report.accuracy_low[:3] > 0.5).all()
    holds = ACCURACY.reset_index(drop=True).between(report.accuracy_low, report.accuracy_high)
    assert holds.sum() >= 5  # of six 95% intervals
    clear = model().fit(X, SINGLE, annotators=WHO)
    observed = pd.Series(SINGLE == TRUE).groupby(WHO).mean()
    assert_allclose(clear.annotator_report().accuracy, observed, atol=0.1)
    assert "n_annotations" not in told.label_issues()
    one_each = pd.DataFrame(FULL).where(WHO[:, None] == np.arange(6))
    assert_array_equal(model().fit(VAGUE, annotations=one_each).label_proba_, told.label_proba_)


@pytest.mark.parametrize("n_annotators", [1, 5, N])
def test_names_that_tell_nothing_change_nothing(n_annotators):
    given = answers_of([0.75])[:, 0]
    without = model().fit(X, given)
    told = model().fit(X, given, annotators=np.arange(N) % n_annotators)
    assert_allclose(told.label_proba_, without.label_proba_, atol=1e-9)
    assert_allclose(told.predict_proba(X), without.predict_proba(X), atol=1e-9)


def test_a_site_with_another_mix_of_classes_is_not_biased():
    sites = np.where(np.random.default_rng(0).random(N) < 0.6, TRUE, WHO % 3)
    fitted = model().set_params(noise_model="random").fit(X, TRUE, annotators=sites)
    assert fitted.label_issues().is_issue.mean() < 0.005
    corrected = model().fit(X, TRUE, annotators=sites).label_issues().corrected_label
    assert np.mean(corrected != TRUE) < 0.005


@pytest.mark.parametrize("evidence", [{"annotations": TABLE}, {"annotators": WHO}])
def test_with_verified_and_trusted_rows(evidence):
    verified = np.where(np.arange(N) < 200, TRUE, None)
    trusted = np.arange(N) >= N - 5
    own = model().fit(X, SINGLE, trusted=trusted, verified=verified, **evidence)
    issues = own.label_issues()
    assert_array_equal(issues.suggested_label[:200], TRUE[:200])
    assert_array_equal(own.targets_[trusted].argmax(axis=1), SINGLE[trusted])
    before = model().fit(X, SINGLE, **evidence).label_issues()
    assert np.mean((issues.suggested_label == TRUE)[200:-5]) > right(before) - 0.01
    assert own.noise_rate_interval_[0] < np.mean(SINGLE != TRUE) < own.noise_rate_interval_[1]


def test_verified_rows_show_an_error_that_all_annotators_share():
    shared = np.where((TRUE == 2) & (X[:, 0] > 0), 1, TRUE)
    answers, verified = answers_of([0.9] * 3, shared), np.where(np.arange(N) < 300, TRUE, None)
    blind, told = (model().fit(X, annotations=answers, verified=v) for v in (None, verified))
    assert told.annotator_report().accuracy.max() < blind.annotator_report().accuracy.min() - 0.04
    assert told.noise_rate_interval_[0] > blind.noise_rate_interval_[1]


def test_rows_of_weight_zero_have_no_say():
    weights, spoilt = np.arange(N) >= 300, TABLE.copy()
    spoilt[:300] = (spoilt[:300] + 1) % 3
    first, second = (
        audit_proba(MAJORITY, held_out(MAJORITY), annotations=table, sample_weight=weights)
        for table in (TABLE, spoilt)
    )
    assert_allclose(first.label_quality[300:], second.label_quality[300:], atol=1e-4)


def test_groups_are_held_out_together_in_every_round():
    groups = np.arange(N) // 100
    model(Spy()).fit(numbered(TRUE), annotations=TABLE, groups=groups)
    *members, _ = Spy.log
    assert len(members) > 3
    for member in members:
        assert not set(groups[member["rows"]]) & set(groups[member["predicted"]])


@pytest.mark.parametrize(
    ("evidence", "routing"),
    [
        ({"annotations": TABLE}, True),
        ({"annotations": as_dicts(TABLE)}, False),
        ({"annotators": WHO}, True),
    ],
)
def test_cross_validation_slices_the_answers(evidence, routing):
    groups = np.arange(N) // 100
    with config_context(enable_metadata_routing=routing):
        found = cross_validate(
            model(),
            X,
            SINGLE,
            cv=list(GroupKFold(2).split(X, groups=groups))[:1],
            params=evidence | {"groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    own, rows = found["estimator"][0], found["indices"]["train"][0]
    assert np.mean(own.label_issues().suggested_label == TRUE[rows]) > 0.88
    assert own.annotator_report().n_labels.sum() == len(rows) * (
        1 if "annotators" in evidence else 3
    )


def test_a_net_learns_from_a_crowd():
    assert model(small_net()).fit(X.astype(np.float32), annotations=TABLE).score(X, TRUE) > 0.85


def test_memory_follows_the_answers():
    rng, true = np.random.default_rng(0), np.resize(TRUE, 10_000)
    who = rng.integers(10_000, size=(len(true), 3)).tolist()
    answers = answers_of([0.8] * 3, true).tolist()
    dicts = [dict(zip(*row, strict=True)) for row in zip(who, answers, strict=True)]
    tracemalloc.start()
    audit_proba(None, np.resize(held_out(TRUE), (len(true), 3)), annotations=dicts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # a byte for each row and annotator would be 100 MB


TEXTS = pd.DataFrame(NAMES[FULL])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": TABLE}, "annotations=.*MultiOutputClassifier"),
        ({"y": [["a"], ["a", "b"]] * (N // 2)}, "MultiOutputClassifier"),
        ({"y": pd.Series([{"a"}, {"b"}] * (N // 2))}, "MultiOutputClassifier"),
        ({"y": as_dicts(TABLE)}, "annotations="),
        ({"annotations": TABLE[1:]}, "pivot.*reindex"),
        ({"annotations": SINGLE}, "annotators="),
        ({"annotations": sparse.csr_array(FULL)}, "list of dicts"),
        ({"annotations": TABLE.to_dict("list")}, "one entry per row"),
        ({"annotations": TABLE * np.nan}, "no answers"),
        ({"annotations": TABLE / 4}, "given_proba="),
        ({"annotations": TABLE.set_axis(list("AACDEF"), axis=1)}, r"Repeated: \['A'\]"),
        ({"annotations": TABLE.assign(row=range(N))}, "'row'.*ids"),
        ({"annotations": TABLE.assign(note="fine")}, "mixes text"),
        ({"annotations": TEXTS.replace({0: {"cat": "Cat "}})}, "'Cat ' and 'cat'"),
        ({"annotations": [{"A": [1, 2]}] * N}, "one label"),
        ({"annotations": [{"A": 1}, 2] * (N // 2)}, "int at position 1"),
        ({"y": TRUE, "annotations": TEXTS}, "another type"),
        ({"y": NAMES[TRUE], "annotations": TEXTS.map(str.upper)}, "which y spells"),
        ({"y": TRUE, "annotations": TABLE.fillna(-1)}, "unlabeled=-1"),
        ({"annotations": TABLE.assign(G=np.nan).fillna(-1)}, "unlabeled=-1"),
        ({"y": TRUE + 1, "annotations": TABLE + 5}, "annotations are no class of y"),
        ({"y": TRUE, "annotations": TABLE + 5}, "annotations seems to number"),
        ({"y": TRUE, "annotators": TABLE}, "annotations="),
        ({"y": TRUE, "annotators": WHO[1:]}, "one value for each row"),
        ({"y": TRUE, "annotators": np.where(WHO, WHO, None)}, "annotators is missing"),
        ({"y": TRUE, "annotators": WHO, "annotations": TABLE}, "twice"),
    ],
)
def test_bad_answers_are_refused_before_any_training(arguments, message):
    features = numbered(TRUE)
    with pytest.raises(ValueError, match=message):
        model(Spy()).fit(features, **arguments)
    assert not Spy.log


def test_other_refusals():
    with pytest.raises(ValueError, match="paper's rules"):
        model(targets="votes").fit(X, annotations=TABLE)
    with pytest.raises(ValueError, match="Refit with annotators="):
        model().fit(X, TRUE).annotator_report()


@pytest.mark.parametrize(
    ("y", "table", "category", "message"),
    [
        (None, FULL - 1, AnnotatorWarning, "unlabeled=-1"),
        (pd.Series(TRUE), TABLE[::-1], RowOrderWarning, "index of annotations"),
    ],
)
def test_answers_that_may_mislead_are_warned_of(y, table, category, message):
    with pytest.warns(category, match=message):
        audit_proba(y, held_out(TRUE), annotations=table)


@pytest.mark.parametrize(("name", "least"), [("labelme", 0.85), ("music-genre", 0.8)])
@patch("skepd._audit._CROWD_ROUNDS", 4)
def test_real_crowds(data_home, name, least):
    stored = np.load(data_home / "crowd" / f"{name}.npz")
    features = stored["X_train"].astype(float)
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    base = model(LogisticRegression(max_iter=300), unlabeled=-1)
    issues = audit_labels(base, features, annotations=stored["answers"])
    assert np.mean(issues.suggested_label == stored["y_true"]) > least


SPELLED = TABLE.map(lambda label: NAMES[int(label)], na_action="ignore")


@pytest.mark.parametrize(
    ("y", "annotations", "message"),
    [
        (None, SPELLED.fillna("nan"), "set unlabeled='nan'"),
        (None, SPELLED.fillna("-"), "set unlabeled='-'"),
        (None, pd.DataFrame(FULL + 1).mask(FULL[::-1] == FULL, -1), "set unlabeled=-1"),
        (MAJORITY + 1, (TABLE + 1).fillna(0), "set unlabeled=0"),
        (None, pd.DataFrame(FULL).assign(final=FULL[:, 3]), "3 and 'final'"),
        (MAJORITY, TABLE[::-1].to_numpy(), "no more than chance"),
    ],
)
def test_a_table_that_may_mislead_gets_a_warning(y, annotations, message):
    with pytest.warns(AnnotatorWarning, match=message):
        check_given(y, N, annotations=annotations)


def test_a_question_mark_is_no_answer():
    asked, expected = (check_given(None, N, annotations=t) for t in (SPELLED.fillna("?"), SPELLED))
    assert_array_equal(asked.classes, NAMES)
    assert_array_equal(asked.annotations.labels, expected.annotations.labels)


def test_annotations_that_name_other_rows_get_a_warning():
    y = pd.Series(MAJORITY, 2 * np.arange(N))
    with pytest.warns(RowOrderWarning, match="names other rows"):
        audit_proba(y, held_out(MAJORITY), annotations=TABLE.set_axis(np.r_[y.index[1:], -5]))


def test_a_majority_cannot_be_trusted_in_place_of_y():
    with pytest.raises(ValueError, match="y is None"):
        model().fit(X, annotations=TABLE, trusted=np.arange(N) < 50)


def test_two_annotators_on_vague_features_get_wide_intervals():
    true = np.random.default_rng(0).integers(2, size=2000)
    answers = true[:, None] ^ (np.random.default_rng(1).random((2000, 2)) > [0.95, 0.7])
    issues = audit_proba(None, np.full((2000, 2), 0.5), annotations=answers)
    report = pd.DataFrame(issues.attrs["annotators"])
    assert (report.accuracy_low < [0.95, 0.7]).all()
    assert (report.accuracy_high > [0.94, 0.7]).all()
