"""How the command reads a column, and which model it builds."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from skepd._command._bookkeeping import columns_to_learn_from
from skepd._command._columns import typed_columns
from skepd._command._features import Features
from skepd._command._giveaways import warn_of_giveaways
from skepd._command._model import choose_model
from skepd._command._rows import Rows
from skepd._command._schema import column_as, specs_of
from skepd.exceptions import LeakageWarning, ReviewWarning

pytestmark = pytest.mark.filterwarnings("error::skepd.exceptions.SkepdWarning")
NUMBERS = [str(3 * number) for number in range(12)]
DAYS = [pd.Timestamp(day).timestamp() for day in ("2024-01-31", "2024-02-01")]


def typed(decimal_commas=False, labels=None, **cells):
    table = pd.DataFrame(cells).astype(str).astype(object)
    layout = {
        "places": pd.Series(table.index + 2),
        "row_word": "line",
        "decimal_commas": decimal_commas,
    }
    data = SimpleNamespace(**vars(Rows(columns=table, labels=labels, **layout)), is_measured=False)
    return typed_columns(data) if labels is None else columns_to_learn_from(data)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1,234.5", "7", "n/a", "inf"], "number", [1234.5, 7, np.nan, np.nan]),
        (["1.234,5", "0,25", "1\xa0000"], "number", [1234.5, 0.25, 1000]),
        (["12%", "<0.1", "\u22123", "1E3", "\uff17"], "number", [12, 0.1, -3, 1000, 7]),
        (["1'234.5", "$ 7", "8 %", "< 2"], "number", [1234.5, 7, 8, 2]),
        (["5'11", "6'0"] * 4, "category", ["5'11", "6'0"] * 4),
        (["10³", "103"] * 4, "category", ["10^3", "103"] * 4),
        (["1 3", "2"] * 4, "category", ["1 3", "2"] * 4),
        (["22:30", "0:00:05"], "number", [81_000, 5]),
        (["2024-01-31", "2024-02-01T01:00:00+01:00"], "date", DAYS),
        (["31.01.2024", "01.02.2024"], "date", DAYS),
        (["1/31/2024", "2/1/2024"], "date", DAYS),
        (["1/31/24", "2/1/24"], "date", DAYS),
        (["2024/01/31", "2024/02/01"], "date", DAYS),
        (["1/31/2024 12:00:00 AM", "2/1/2024 1:00:00 PM"], "date", [DAYS[0], DAYS[1] + 46_800]),
        (["Jan 31, 2024 12:00am", "Feb 1, 2024 12:00am"], "date", DAYS),
        (["1/31/24 0:00", "2/1/24 0:00"], "date", DAYS),
        (["31.01.2024 00:00:00", "01.02.2024 00:00:00"], "date", DAYS),
        (["2024-01-31 00:00:00 UTC", "2024-02-01 00:00:00 UTC"], "date", DAYS),
        (["31 Jan 2024", "1 Feb 2024"], "date", DAYS),
        (["1", "2", "3", "1", "2", "REM"], "category", ["1", "2", "3", "1", "2", "rem"]),
    ],
)
def test_values_are_read_however_they_are_written(cells, kind, values):
    (column,), _ = typed(x=cells)
    assert column.kind == kind
    np.testing.assert_array_equal(column.values, values)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*NUMBERS, "about 7"], "'about 7' on line 14 counts as missing"),
        (["01/02/2024", "02/01/2024"], "two ways, and was taken for 2024-02-01"),
        (["1,234", "987"], "two ways, and was taken for 1234"),
    ],
)
def test_a_doubtful_reading_is_announced(cells, message):
    with pytest.warns(ReviewWarning, match=message):
        typed(x=cells)


def test_constants_and_row_names_are_not_used():
    names = {"code": [f"p{n}" for n in NUMBERS], "task_id": [f"task-{n}" for n in NUMBERS]}
    counts = {"count": range(12), "shuffled": np.arange(12) * 5 % 12}
    _, unused = typed(labels=pd.Series([0, 1] * 6), x=NUMBERS, same="a", **counts, **names)
    assert set(unused) == {"same", *counts, *names}


@pytest.mark.parametrize(
    ("cells", "other", "values"),
    [
        (["1.000", "400", "12.500"], "7", [1000, 400, 12_500]),
        (["1.000", "2.500", "1.200.000"], "7", [1000, 2500, 1_200_000]),
        (["1.000", "2.500", "12.500"], "0,5", [1000, 2500, 12_500]),
        (["1.000", "2.500", "12.500"], "7", [1, 2.5, 12.5]),
        (["1.125", "400", "0.5"], "7", [1.125, 400, 0.5]),
    ],
)
def test_a_point_marks_thousands_where_a_file_with_semicolons_shows_that(cells, other, values):
    with warnings.catch_warnings(action="ignore"):  # that it can be read in two ways
        (column,), _ = typed(decimal_commas=True, amount=cells, other=other)
    assert column.values.tolist() == values


def _labelled_class_by_class(n_rows=300):
    """The labels, a time that follows their order, and a date that follows the true class."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=n_rows)
    labels = np.where(rng.random(n_rows) < 0.06, rng.integers(3, size=n_rows), truth)
    steps = np.cumsum(rng.integers(2, 20, n_rows))[labels.argsort().argsort()]
    start = pd.Timestamp("2024-03-01 09:00", tz="UTC")
    caused = start + pd.to_timedelta(3600 * truth + rng.integers(3600, size=n_rows), "s")
    return pd.Series(labels), steps, start + pd.to_timedelta(steps, "s"), caused


def test_the_order_of_labelling_is_not_used_under_any_name():
    labels, steps, times, caused = _labelled_class_by_class()
    order = {
        "entry": steps,
        "saved": times,
        "unix": 1.7e9 + steps + 0.5,
        "clock": times.strftime("%H:%M:%S"),
        "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(labels, "D"),
    }
    # These have no wrong label to set them apart, but are not spaced as records are.
    real = {"income": 1000 * steps + steps % 7, "born": pd.to_datetime(steps, unit="D")}
    _, unused = typed(labels=labels, **order, **real, created_at=caused, lead_time=labels + 0.5)
    assert unused == list(order)


@pytest.mark.parametrize("marks", [["annotation_id"], ["created_at"]])
def test_what_label_studio_adds_is_not_used(marks):
    labels, steps, times, caused = _labelled_class_by_class()
    added = {name: {"annotation_id": steps, "created_at": times}[name] for name in marks}
    added |= {"updated_at": caused, "lead_time": labels + steps % 10 / 7}
    assert typed(labels=labels, **added, seen=caused)[1] == list(added)


@pytest.mark.parametrize("form", ["code", "number", "text", "second opinion"])
def test_a_giveaway_is_found_in_any_form(form):
    rng = np.random.default_rng(0)
    codes, names = rng.integers(3, size=200), np.array(["cat", "dog", "eel"])
    leak = {
        "code": [f"c{code}x{rng.integers(5)}" for code in codes],
        "number": codes + rng.random(200),
        "text": [f"case {at} was filed as {names[code]}" for at, code in enumerate(codes)],
        "second opinion": names[np.where(rng.random(200) < 0.25, 0, codes)],
    }[form]
    columns, _ = typed(leak=leak, honest=codes + rng.normal(0, 0.5, 200))
    with pytest.warns(LeakageWarning, match="'leak' gives the label away") as caught:
        warn_of_giveaways(columns, pd.Series(names[codes]))
    assert len(caught) == 1


def accuracy_of_chosen_model(y, **cells):
    features, blocks = Features.fit(typed(**cells)[0], 2)
    model = choose_model(features, blocks, pd.Series(y), None)
    return cross_val_score(model.estimator, features.matrix(blocks, model.form), y, cv=2).mean()


@pytest.mark.parametrize(
    ("signs", "filler", "gap"),
    [
        (["心脏", "睡眠"], "病人今天来了说有一些问题", ""),
        (["หัวใจ", "นอน"], "กขคงจฉชซญด", ""),
        (["दिल", "दाल"], ["आज", "कल", "मरीज", "आया", "नहीं", "बहुत"], " "),
        (["сердце", "бессонница"], ["жалобы", "вчера", "пациент", "нет", "очень"], " "),
    ],
)
def test_text_in_any_script_is_learned(signs, filler, gap):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    texts = [gap.join(rng.permutation([signs[label], *rng.choice(list(filler), 5)])) for label in y]
    features, blocks = Features.fit(typed(text=texts)[0], 2)
    X = features.matrix(blocks, "linear")
    assert cross_val_score(LogisticRegression(), X, y, cv=2).mean() > 0.95


def test_the_order_of_two_words_is_learned():
    y = np.arange(80) % 2
    texts = [f"case {at}: {'dog bites man' if y[at] else 'man bites dog'}" for at in range(80)]
    assert accuracy_of_chosen_model(y, text=texts) > 0.95


def test_an_interaction_and_a_weekday_are_learned_beside_a_column_of_gaps():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(999, size=400), "D")
    x, rare = rng.normal(size=400), [""] * 399 + ["3"]
    assert (
        accuracy_of_chosen_model((days.day_of_week < 3) ^ (x > 0), x=x, day=days, rare=rare) > 0.9
    )


def read_as_audited(audited, cells, has_semicolons=True, other="7"):
    columns, _ = typed(day=pd.date_range("2024-01-31", periods=len(audited)), x=audited)
    _, percentiles = Features.fit(columns, 2)[0].percentiles(["date", "number"])
    table = pd.DataFrame({"x": cells, "other": other}, dtype=object)
    layout = {"places": pd.Series(table.index + 2), "row_word": "line"}
    batch = Rows(columns=table, decimal_commas=has_semicolons, **layout)
    return column_as(specs_of(columns)[1], batch, False, percentiles).values.tolist()


@pytest.mark.parametrize(
    ("audited", "cell", "options", "value"),
    [
        ([400, 2500], "2.288", {}, 2288),
        ([400, 900], "1.020", {}, 1020),
        ([1.5, 2], "2.288", {}, 2.288),
        ([1.5, 2], "2,288", {"has_semicolons": False}, 2.288),
        ([400, 2500], "2.288", {"has_semicolons": False}, 2.288),
        ([1.5, 2500], "2.288", {"other": "5,45"}, 2288),
        ([1.5, 2500], "2.288", {"other": "5.45"}, 2.288),
        ([10, 60], "12%", {}, 12),
        (["0.1%", "0.6%", "5%"], "12%", {}, 12),
    ],
)
def test_a_batch_may_write_its_numbers_otherwise(audited, cell, options, value):
    assert read_as_audited(audited, [cell], **options) == [value]


def test_a_batch_whose_numbers_are_in_doubt_is_named():
    with pytest.raises(ValueError, match=r"'2\.288' on line 3 may be 2\.288 or 2288"):
        read_as_audited([1.5, 2500], ["7", "2.288"])
    with pytest.warns(ReviewWarning, match=r"far larger .* from 1\.5 to 2"):
        read_as_audited([1.5, 2], ["180"])
    with pytest.warns(ReviewWarning, match="far smaller"):
        read_as_audited([0, 20, 60], [f"0.{number}" for number in NUMBERS])


def test_a_percentage_equals_the_share_that_a_workbook_stores():
    with pytest.warns(ReviewWarning, match="12% was taken to equal 0.12"):
        assert read_as_audited([0.1, 0.6], ["25%"]) == [0.25]
        assert read_as_audited(["10%", "60%"], ["0.25"]) == [25]
