"""What the findings say of raters, sites and the estimate, and where they say it."""

import io
import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from skepd import EPDClassifier, audit_proba
from skepd.review import next_rows, rows_needed, write_report
from skepd.review._page._cards import Exhibits
from skepd.review._page._estimate import estimate
from skepd.review._page._summary import first_screen, standout_sentences
from tests.review.sites import IS_A, SITE, N, overlapping

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")


def checked(given, truth, proba, n_rows, **options):
    batch = next_rows(audit_proba(given, proba, **options), n_rows, random_state=0)
    return audit_proba(given, proba, verified=batch.assign(answer=truth[batch.index]), **options)


def said(issues, groups=None, annotators=None):
    return " ".join(standout_sentences(issues, groups, annotators))


def words_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


@pytest.fixture
def findings_of(tmp_path):
    def findings(model, **options):
        html = write_report(model, tmp_path / "r.html", n_rows=1, **options).read_text("utf-8")
        return html.partition("<main>")[2].partition('<section id="review"')[0]

    return findings


@pytest.fixture(scope="module")
def bad_site():
    return overlapping(np.where(IS_A, 0.36, 0.12))


@pytest.fixture(scope="module")
def reviewed(bad_site):
    return checked(*bad_site, 150)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_site_with_three_times_the_errors_is_named_where_classes_overlap(n_classes):
    given, _, proba = overlapping(np.where(IS_A, 0.36, 0.12), n_classes)
    assert said(audit_proba(given, proba), SITE).startswith("The site “A” stands out.")


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("rate", [0, 0.1])
def test_the_rater_of_the_hard_rows_is_not_named_nor_is_anyone_cleared(
    findings_of, n_classes, rate
):
    given, _, proba = overlapping(rate, n_classes)
    clarity = proba.max(axis=1)
    rater = SITE.mask(clarity < np.quantile(clarity, 0.2), "hard").rename("rater")
    issues = audit_proba(given, proba, annotators=rater)
    text = said(issues)
    assert "hard got harder rows" in words_of(findings_of(issues))
    assert text.startswith("The data cannot tell whether any rater has worse labels.")
    assert "does not clear them" in text


def test_a_site_with_another_mix_of_classes_is_not_named():
    given, truth, proba = overlapping(0)
    site = SITE.mask((truth == 1) & (np.arange(N) % 5 < 3), "clinic")
    assert "cannot tell" in said(audit_proba(given, proba), site)


def test_one_odd_patient_does_not_count_as_many_errors_of_their_rater():
    patient = pd.Series(np.arange(N) % 24)
    given, _, proba = overlapping(np.where(patient == 0, 0.95, 0.02))
    issues = audit_proba(given, proba)
    assert "The site “A” stands out" in said(issues, None, SITE)
    assert re.match(
        "The group “0” stands.* cannot tell whether any site", said(issues, patient, SITE)
    )


def test_checked_rows_name_a_site_whose_errors_look_right_to_the_model():
    _, truth, proba = overlapping()
    given = np.where(IS_A, proba.argmax(axis=1), truth)
    assert "cannot tell" in said(audit_proba(given, proba), SITE)
    text = said(checked(given, truth, proba, 900), SITE)
    assert "“A” stands out. On similar rows, its checked labels were wrong more often" in text


def test_checked_rows_overrule_the_model_on_a_site_of_unusual_rows():
    given, truth, proba = overlapping(np.where(IS_A, 0.02, 0.08))
    proba[::18] = proba[::18, ::-1]
    assert "“A” stands out" in said(audit_proba(given, proba), SITE)
    assert said(audit_proba(given, proba, verified=truth), SITE).startswith("No site stands out.")


def test_a_model_remembers_who_gave_each_label_and_what_they_are_called(findings_of, bad_site):
    given, _, proba = bad_site
    model = EPDClassifier(GaussianNB(), 3, random_state=0)
    model.fit(np.log(proba), given, annotators=SITE.rename("scorer"))
    assert "The scorer “A” stands out." in words_of(findings_of(model))
    assert model.label_issues().columns.equals(audit_proba(given, proba).columns)


def test_the_comparison_survives_parquet_and_claims_less_for_a_changed_table(bad_site):
    issues = audit_proba(bad_site[0], bad_site[2])
    assert said(pd.read_parquet(io.BytesIO(issues.to_parquet())), SITE) == said(issues, SITE)
    bare = pd.DataFrame(issues.iloc[:, :4].to_dict("list"))
    for table in issues.sort_values("label_quality"), issues[:2000], bare:
        assert said(table, SITE) == (
            "More labels are disputed for site “A”. This table cannot tell whether its labels are "
            "worse or its rows harder."
        )


@pytest.mark.parametrize(
    "groups",
    [["one"] * N, range(N), [None] * N, SITE.mask(IS_A), SITE.mask(IS_A).astype("category")],
    ids=["one", "a row each", "none", "gaps", "categories"],
)
def test_nobody_is_named_among_groups_that_cannot_be_compared(findings_of, reviewed, groups):
    assert "The data cannot tell whether any" in findings_of(reviewed, groups=groups)


@pytest.mark.parametrize("code", ["chance_level", "giveaway"])
def test_a_void_audit_gives_no_figure_for_anyone(findings_of, bad_site, reviewed, code):
    for issues in audit_proba(bad_site[0], bad_site[2]), reviewed.copy():
        issues.attrs["caveats"] = (code,)
        html = findings_of(issues, groups=SITE, annotators=SITE.rename("rater"))
        assert "cannot tell whether any rater or site has worse labels" in html
        assert "<table" not in html and "“A”" not in html and "disputed" not in html
        assert ("%" in words_of(html)) == ("is_verified" in issues)


def test_a_crowd_keeps_its_report(findings_of):
    _, truth, proba = overlapping()
    errs = np.random.default_rng(1).random((N, 3)) < [0.05, 0.05, 0.3]
    answers = pd.DataFrame(truth[:, None] ^ errs, columns=list("PQR"))
    text = words_of(findings_of(audit_proba(None, proba, annotations=answers)))
    assert "The annotator “R” stands out." in text and re.search(r"▼ R 2,400 \d\d%", text)


def test_each_link_has_its_unchecked_rows(findings_of, reviewed):
    screen = first_screen(reviewed, Exhibits(groups=SITE), [])
    html = findings_of(reviewed, groups=SITE)
    shown = [json.loads(each) for each in re.findall("data-filter='(.*?)'", html)]
    assert {"group": "A"} in shown and all(link in screen["links"] for link in shown)
    table = reviewed.rename(columns=lambda name: name.removesuffix("_label")).assign(group=SITE)
    for link, rows in zip(screen["links"], screen["linked"], strict=True):
        matches = table[list(link)].astype(str).eq(link).all(axis=1) & ~table["is_verified"]
        assert rows.tolist() == np.flatnonzero(matches).tolist()


def test_figures_that_seem_to_differ_are_explained(reviewed):
    found = estimate(reviewed)
    assert found.n_corrected / found.n_checked > found.rate + 0.05
    assert "Doubtful rows were checked more often" in found.certainty
    few_flags = reviewed.assign(is_issue=reviewed["is_issue"] & reviewed["is_verified"])
    assert "some wrong labels look right" in estimate(few_flags).flags_explained
    unsure = reviewed.assign(is_unsure=(~reviewed["is_verified"]).cumsum().between(1, 7))
    assert "The 7 rows answered “not sure”" in estimate(unsure).certainty


def test_the_next_step_does_not_count_on_rows_that_will_not_be_asked_again(reviewed):
    is_left = ~reviewed["is_verified"]
    assert estimate(reviewed.assign(is_unsure=is_left)).next_step.startswith("No row is left")
    found = estimate(reviewed.assign(is_unsure=is_left & (is_left.cumsum() > 5)))
    assert found.next_step.startswith("Checking the 5 unchecked rows would settle all but the")


def test_the_next_step_says_how_many_rows_a_narrower_range_takes(bad_site, reviewed):
    for issues in audit_proba(bad_site[0], bad_site[2]), reviewed:
        found = estimate(issues)
        n_rows = int(re.match(r"Checking about ([\d,]+)", found.next_step)[1].replace(",", ""))
        assert n_rows == pytest.approx(rows_needed(issues, found.width), rel=0.05)
    assert estimate(reviewed.assign(is_verified=True)).next_step == "No label is left to check."


def test_a_one_sided_review_or_a_part_of_the_table_gives_no_estimate(
    findings_of, bad_site, reviewed
):
    given, truth, proba = bad_site
    one_sided = audit_proba(given, proba, verified=np.where(given != truth, truth, None))
    assert "one_sided_review" in one_sided.attrs["caveats"]
    for issues in one_sided, reviewed[reviewed["label_quality"] < 0.9]:
        html = findings_of(issues, groups=SITE)
        assert not re.search('probably wrong|95% range|class="(point|range)"', html)
