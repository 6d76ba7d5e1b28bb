"""What the page says, read from its HTML."""

import base64
import io
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from skepd import EPDClassifier
from skepd.exceptions import ChanceLevelWarning
from skepd.review import write_report


@pytest.fixture
def html_of(tmp_path):
    return lambda model, **options: write_report(model, tmp_path / "r.html", **options).read_text(
        encoding="utf-8"
    )


def words_of(html):
    body = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", html, flags=re.DOTALL)
    return " ".join(unescape(body).split())


def test_it_opens_on_the_estimate_its_condition_and_the_confusions(html_of, audited):
    text = words_of(html_of(audited))
    assert "About 33 of 300 labels are probably wrong (11%), and perhaps many more" in text
    assert "7.5% to 15%, but that holds only for errors that do not depend on the item" in text
    assert "Of that label Business Sports 30 25%" in text
    assert "shows 300 of 300 rows" in text


def test_checked_rows_change_the_wording_and_leave_the_list(html_of, audited):
    text = words_of(html_of(audited.assign(is_verified=np.arange(300) % 10 == 0)))
    assert "rests on 30 checked rows, of which 3 had a wrong label" in text
    assert "shows 270 of 300 rows" in text


def test_a_finished_review_gives_a_count_and_no_range(html_of, audited):
    page = html_of(audited.assign(is_verified=True))
    assert "30 of 300 labels are wrong" in page and "95% range" not in page


def test_a_fit_at_chance_gives_no_figure_and_shows_its_warning(html_of):
    with pytest.warns(ChanceLevelWarning):
        model = EPDClassifier(GaussianNB(), 3, random_state=0).fit(
            np.random.default_rng(0).random((90, 2)), [0, 1] * 45
        )
    text = words_of(html_of(model))
    assert "The data cannot tell which labels are wrong" in text
    assert "1 warning The members predicted" in text


def test_a_group_stands_out_only_beyond_chance(html_of, audited):
    text = words_of(html_of(audited, groups=[f"ward {at // 30}" for at in range(300)]))
    assert "1 of 10 has clearly more" in text
    assert "ward 0 30 100%" in text
    assert "None of the 7 groups" in words_of(html_of(audited, groups=np.arange(300) % 7))


def test_a_careless_annotator_stands_out(html_of):
    X, y = make_blobs(600, centers=[[0, 0], [9, 9]], random_state=0)
    who = np.array(["A", "B", "C"])[np.arange(600) % 3]
    y[(who == "C") & (np.arange(600) < 300)] = 0
    model = EPDClassifier(GaussianNB(), 3, random_state=0).fit(X, y, annotators=who)
    text = words_of(html_of(model, n_rows=5))
    accuracy = model.annotator_report().loc["C", "accuracy"]
    assert re.search(rf"1 of 3, marked ▼.*▼ C 200 {accuracy:.0%} .*? 1 labelled as 0", text)


def test_rows_without_a_label_are_counted_apart(html_of):
    X, y = make_blobs(90, centers=[[0, 0], [9, 9]], random_state=0)
    y[:10] = -1
    model = EPDClassifier(GaussianNB(), 3, unlabeled=-1, random_state=0).fit(X, y)
    text = words_of(html_of(model))
    assert re.search("labels 80 .* rows without a label 10 .* shows 80 of 90 rows", text)


def test_long_rows_are_cut_off_at_the_size_limit(html_of, make_issues):
    issues = make_issues(range(2000))
    html = html_of(issues, context=["語" * 6000] * 2000)
    n_shown = html.count("<article")
    assert 100 < n_shown < 1000
    assert len(html.encode()) < 7.5e6
    assert f"shows {n_shown} of 2,000 rows" in words_of(html)
    assert "(1,000 more characters)" in html


def test_the_size_does_not_grow_with_the_rows(html_of, make_issues):
    sizes = [len(html_of(make_issues(range(n)), n_rows=100)) for n in (1000, 100_000)]
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize("argument", ["context", "images"])
@pytest.mark.parametrize("form", ["grey", "channels first", "channels last", "Pillow"])
def test_each_row_shows_its_own_image(html_of, make_issues, argument, form):
    grey = np.stack([np.eye(8), np.eye(8)[::-1]])
    images = {
        "grey": 16 * grey,
        "channels first": np.repeat(grey[:, None], 3, axis=1),
        "channels last": np.repeat(255 * grey[..., None], 3, axis=3).astype(np.uint8),
        "Pillow": [Image.fromarray(each > 0) for each in grey],
    }[form]
    html = html_of(make_issues(["a", "b"]), **{argument: images})
    sources = re.findall(r'src="data:image/png;base64,(.*?)"', html)
    shown = [Image.open(io.BytesIO(base64.b64decode(each))).convert("L") for each in sources]
    np.testing.assert_array_equal(shown, 255 * grey)


def test_an_image_file_is_embedded_small(html_of, make_issues, tmp_path):
    Image.new("RGB", (1000, 500), "red").save(tmp_path / "a.png")
    html = html_of(make_issues(["a", "b"]), images=pd.Series([tmp_path / "a.png", None]))
    (source,) = re.findall(r'src="data:image/jpeg;base64,(.*?)"', html)
    assert Image.open(io.BytesIO(base64.b64decode(source))).size == (320, 160)


def test_a_trace_keeps_its_spikes_and_its_gaps(html_of, make_issues):
    window = np.zeros((1, 6000))
    window[0, 1234], window[0, 3000:4000] = 5, np.nan
    html = html_of(make_issues(["a"]), signals={"ECG": window}, sampling_rate=100)
    path = re.search(r'<path d="(.*?)"', html)[1]
    assert path.count("M") == 2
    assert "-100" in path
    assert "ECG 0 to 5 0 s 15 s 30 s 45 s 60 s" in words_of(html)


@pytest.mark.parametrize(("shape", "n_traces"), [((2, 3, 60), 6), ((2, 500), 2), ((2, 5), 0)])
def test_signals_may_come_as_context(html_of, make_issues, shape, n_traces):
    assert html_of(make_issues(["a", "b"]), context=np.ones(shape)).count("<path") == n_traces


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"context": np.ones((6, 40, 200))}, "an image or a signal"),
        ({"signals": np.ones((6, 200, 2))}, "channels first"),
        ({"images": np.ones((6, 64))}, "Reshape"),
        ({"groups": [1, 2]}, "groups has 2 rows"),
        ({"n_rows": 10**6}, "at most 5,000"),
        ({"path": "data.csv"}, r"\.html"),
        ({"model": EPDClassifier()}, "not fitted"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, monkeypatch, make_issues, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        write_report(**{"model": make_issues(), "path": "r.html"} | options)
    assert not list(tmp_path.iterdir())
