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
from skepd._inference._caveats import _WARNINGS
from skepd.exceptions import ChanceLevelWarning, SkepdWarning
from skepd.review import write_report


@pytest.fixture
def html_of(tmp_path):
    return lambda model, **options: write_report(model, tmp_path / "r.html", **options).read_text(
        encoding="utf-8"
    )


def words_of(html):
    body = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", html, flags=re.DOTALL)
    return " ".join(unescape(body).split())


def with_attrs(issues, **attrs):
    issues = issues.copy()
    issues.attrs |= attrs
    return issues


def top_of(html):
    return words_of(html.partition('<section class="hero">')[2].partition("</section>")[0])


def card_of(html, name):
    return words_of(re.search(rf'<article[^>]*data-id="{name}".*?</article>', html, re.DOTALL)[0])


def blobs():
    X, y = make_blobs(300, centers=[[0, 0], [9, 9]], random_state=0)
    return X, np.where(np.arange(300) < 45, 1 - y, y)


def test_it_opens_on_the_disputes_and_a_minimum_rounded_down(html_of, audited):
    html = html_of(with_attrs(audited, noise_rate_interval=(0.0799, 1.0)))
    top = top_of(html)
    assert top.startswith("The model disputes 30 of 300 labels. At least 23 of the 300 are wrong.")
    assert "at least 7.9%" in top and "only checking rows can tell" in top
    assert "11%" not in top and "95% range" not in top
    assert 'class="point"' not in html and 'class="range"' not in html
    assert "Of that label Business Sports 30 25%" in words_of(html)
    assert "shows 300 of 300 rows" in words_of(html)


@pytest.mark.parametrize("low", [0, 0.003])
def test_a_minimum_of_none_does_not_read_as_clean(html_of, audited, low):
    top = top_of(
        html_of(with_attrs(audited.assign(is_issue=False), noise_rate_interval=(low, 1)), n_rows=1)
    )
    assert top.startswith("The model disputes none of 300 labels. How many are wrong is not known.")
    assert "many may be wrong" in top and "At least" not in top


@pytest.mark.parametrize(
    ("n_answers", "assumption"),
    [(1, "errors are as likely on easy rows"), (3, "the annotators do not share their errors")],
)
def test_both_ends_come_with_their_assumption_and_no_point(html_of, audited, n_answers, assumption):
    html = html_of(audited.assign(n_annotations=n_answers), n_rows=1)
    assert top_of(html).startswith("The model disputes 30 of 300 labels. At least 22 of the 300")
    assert f"7.5% to 15%, if {assumption}" in top_of(html)
    assert "11%" not in top_of(html) and 'class="point"' not in html


@pytest.mark.parametrize("trusted", [None, np.arange(300) >= 200])
@pytest.mark.parametrize("noise_model", ["any", "random"])
def test_a_fit_shows_an_upper_bound_only_if_it_has_one(html_of, noise_model, trusted):
    model = EPDClassifier(GaussianNB(), 3, noise_model=noise_model, random_state=0)
    top = top_of(html_of(model.fit(*blobs(), trusted=trusted), n_rows=1))
    assert f"At least {int(300 * model.noise_rate_interval_[0])} of the 300" in top
    assert ("95% range" in top) == (noise_model == "random")


def test_a_table_without_attrs_gives_only_its_disputes(html_of, audited):
    bare = audited.copy()
    bare.attrs = {}
    html = html_of(bare, n_rows=1)
    assert top_of(html).startswith("The model disputes 30 of 300 labels. How many are wrong is not")
    assert 'class="scale"' not in html
    checked = top_of(html_of(bare.assign(is_verified=np.arange(300) % 10 == 0), n_rows=1))
    assert checked.startswith("The model disputes 27 of 270 unchecked labels. At least 3 of the")


def test_checked_rows_give_an_estimate_and_leave_the_list(html_of, audited):
    html = html_of(audited.assign(is_verified=np.arange(300) % 10 == 0))
    text = words_of(html)
    assert "About 33 of 300 labels are probably wrong (11%)" in text and 'class="point"' in html
    assert "7.5% to 15%. It rests on 30 checked rows, of which 3 had a wrong label" in text
    assert "shows 270 of 300 rows" in text


def test_a_finished_review_gives_a_count_and_no_range(html_of, audited):
    page = html_of(audited.assign(is_verified=True))
    assert "30 of 300 labels are wrong" in page and "95% range" not in page


def test_a_fit_at_chance_gives_no_figure_from_the_model_or_its_table(html_of):
    X = np.random.default_rng(0).random((90, 2))
    with pytest.warns(ChanceLevelWarning):
        model = EPDClassifier(GaussianNB(), 3, random_state=0).fit(
            X, [0, 1] * 45, annotators=list("ABC") * 30
        )
    html = html_of(model)
    text = words_of(html)
    assert html == html_of(model.label_issues())
    assert "The data cannot tell which labels are wrong" in text
    assert "1 warning The model predicts the labels no better than guessing" in text
    assert "%" not in text and "Model suggests" not in text
    assert text.count("cannot judge") == 90


@pytest.mark.parametrize("more", [{"n_annotations": 3}, {"is_verified": np.arange(300) < 5}])
def test_at_chance_other_evidence_counts_but_no_annotator_gets_a_figure(html_of, audited, more):
    rater = {"n_labels": 300, "accuracy": 0.99, "accuracy_low": 0.98, "accuracy_high": 1.0}
    raters = [rater | {"annotator": name, "confuses": None, "confused_with": None} for name in "AB"]
    issues = with_attrs(audited.assign(**more), caveats=("chance_level",), annotators=raters)
    text = words_of(html_of(issues, n_rows=1))
    assert "cannot tell which" not in text and "No accuracy is given" in text
    assert "99" not in text.partition("Rows to check")[0]
    assert ("rest on the annotators' answers alone" in text) == ("n_annotations" in more)


@pytest.mark.parametrize("code", [*_WARNINGS, "worse_batch", "giveaway"])
def test_every_caveat_has_plain_words(html_of, audited, code):
    text = words_of(html_of(with_attrs(audited, caveats=(code,)), n_rows=1))
    warning = re.search(r"1 warning (.+?\.) ", text)[1]
    assert not re.search(r"_|=|\b(X|y|members?|estimator)\b", warning)


def test_a_models_other_warnings_follow_its_caveats(html_of):
    X, y = blobs()
    X, y = pd.DataFrame(X), pd.Series(np.where(np.arange(300) == 99, "<b>", y.astype(str)))
    with pytest.warns(SkepdWarning):
        model = EPDClassifier(GaussianNB(), 3, random_state=0).fit(X, y.set_axis(y.index[::-1]))
    html = html_of(model)
    (other,) = model._warnings
    assert model.caveats_ == ("unjudged_classes",)
    assert "1 warning The model cannot tell “<b>”" in top_of(html)
    assert other in words_of(re.search("<details.*?</details>", html, re.DOTALL)[0])
    assert words_of(html).count(other) == 1
    assert card_of(html, 99).endswith("cannot judge")


def test_a_card_gives_a_chance_only_after_checks_and_never_a_certainty(html_of, audited):
    issues = audited.assign(label_quality=np.where(audited["is_issue"], 0.001, 0.999))
    html = html_of(issues)
    assert card_of(html, "n001").endswith("Model's doubt strong")
    assert card_of(html, "n031").endswith("Model's doubt little")
    html = html_of(issues.assign(is_verified=np.arange(300) % 10 == 0))
    assert card_of(html, "n001").endswith("under 5%") and card_of(html, "n031").endswith("over 95%")


def test_an_undisputed_card_offers_the_alternative_if_the_table_has_one(html_of, audited):
    audited = audited.loc[["n001", "n030"]]
    html = html_of(audited.assign(alternative_label="Sports"))
    assert "Labelled Business Model suggests Sports" in card_of(html, "n001")
    assert "Labelled Business If wrong, likeliest Sports" in card_of(html, "n030")
    assert "Labelled Business Model's doubt" in card_of(html_of(audited), "n030")


def test_a_group_stands_out_only_beyond_chance(html_of, audited):
    text = words_of(html_of(audited, groups=[f"ward {at // 30}" for at in range(300)], n_rows=1))
    assert "More labels are disputed for group “ward 0”." in text
    assert "ward 0 30 30 0" in text and "or its rows harder" in text
    assert "none of the 7 differs" in words_of(
        html_of(audited, groups=np.arange(300) % 7, n_rows=1)
    )


@pytest.mark.filterwarnings("ignore::skepd.exceptions.ClassOverlapWarning")
@pytest.mark.parametrize("noise_model", ["any", "random"])
def test_a_careless_annotator_stands_out(html_of, noise_model):
    X, y = make_blobs(600, centers=[[0, 0], [9, 9]], random_state=0)
    who = np.array(["A", "B", "C"])[np.arange(600) % 3]
    y[(who == "C") & (np.arange(600) < 300)] = 0
    model = EPDClassifier(GaussianNB(), 3, noise_model=noise_model, random_state=0)
    text = words_of(html_of(model.fit(X, y, annotators=who), n_rows=5))
    assert "The annotator “C” stands out." in text and text.count("▼ C 200 ") == 1


def test_rows_without_a_label_are_counted_apart(html_of):
    X, y = make_blobs(90, centers=[[0, 0], [9, 9]], random_state=0)
    y[:10] = -1
    model = EPDClassifier(GaussianNB(), 3, unlabeled=-1, random_state=0).fit(X, y)
    text = words_of(html_of(model))
    assert re.search("labels 80 .* rows without a label 10 .* shows 90 of 90 rows", text)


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
