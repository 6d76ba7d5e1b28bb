"""Copies, leaks, outliers and blanks, from the typed columns to the page."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skepd import audit_proba
from skepd._command._columns import Column
from skepd._command._other_issues import find_other_issues
from skepd.review._page._cards import Exhibits
from skepd.review._page._other_issues import HeldOutRows, OtherIssues, other_sentences
from skepd.review._page._report import write_page

RNG = np.random.default_rng(0)
LABELS = pd.Series(["a", "b"] * 50, [f"r{at}" for at in range(100)])
WORDS = ["".join(RNG.choice(list("abcdefghij"), 5)) for _ in range(60)]
TEXTS = np.array([" ".join(RNG.choice(WORDS, 12)) for _ in range(100)], dtype=object)
TEXTS[:10] = [
    "",
    "",
    "n/a",
    "?!",
    "<br>",
    "这是别的文字",
    "👍",
    *TEXTS[[20, 22]],
    TEXTS[21] + " <script>",
]


def of_texts(texts, vectors=None):
    return [Column("text", "text", np.asarray(texts, dtype=object), vectors=vectors)]


def of_images(files):
    return [Column("image", "image", np.fromiter(files, object))]


def named(table, column):
    return table.index[table[column]].tolist()


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


def page(tmp_path, other_issues):
    issues = audit_proba(LABELS, pd.get_dummies(LABELS) * 0.8 + 0.1)
    options = {"warnings": [], "n_rows": 1, "n_batch": 1, "random_state": 0}
    exhibits, file = Exhibits(pd.Series(TEXTS, LABELS.index)), tmp_path / "page.html"
    write_page(issues, file, exhibits, title="", other_issues=other_issues, **options)
    return file.read_text(encoding="utf-8")


def test_texts():
    test = of_texts([TEXTS[50].upper(), "", " ".join(WORDS[:12])])
    table, leaks = find_other_issues(of_texts(TEXTS), LABELS, test)
    assert table.blank.tolist() == ["empty text"] * 2 + ["junk text"] * 3 + [""] * 95
    assert named(table, "is_duplicate") == ["r7", "r8", "r9", "r20", "r21", "r22"]
    assert named(table, "has_conflict") == ["r7", "r20"]
    assert named(table, "is_outlier") == ["r5", "r6"]
    assert leaks.tolist() == [50, -1, -1]


def test_emoticons_and_a_column_of_codes_are_no_junk():
    codes = [
        " ".join(map(str, each)) for each in np.random.default_rng(0).integers(999, size=(100, 9))
    ]
    codes[:4] = ":)", "?!", codes[50], codes[51]
    table, _ = find_other_issues(of_texts(codes), LABELS)
    assert table.blank.tolist() == ["", "junk text"] + [""] * 98
    assert named(table, "is_duplicate") == ["r2", "r3", "r50", "r51"]


def test_embeddings_tell_the_outliers_and_words_the_copies():
    vectors = np.eye(32)[np.arange(100) % 4] + RNG.normal(0, 0.03, (100, 32))
    vectors[40], vectors[41], vectors[:2] = np.eye(32)[9], vectors[45], np.nan
    table, _ = find_other_issues(of_texts(TEXTS, vectors), LABELS)
    assert named(table, "is_outlier") == ["r40"]
    assert table.is_duplicate.sum() == 6
    table, _ = find_other_issues([Column("e", "embedding", vectors, vectors=vectors)], LABELS)
    assert named(table, "is_duplicate") == ["r41", "r45"]


def test_numbers_and_an_optional_remark():
    values = RNG.normal(size=(4, 100))
    values[:, 1], values[2, 9] = values[:, 0], 50
    columns = [Column(f"x{at}", "number", each) for at, each in enumerate(values)]
    columns.append(Column("remark", "text", np.where(np.arange(100) > 80, TEXTS, "")))
    table, _ = find_other_issues(columns, LABELS)
    assert named(table, "is_duplicate") == ["r0", "r1"]
    assert table.strangest_column[table.is_outlier].to_dict() == {"r9": "x2"}
    assert set(table.blank) == {""}


def test_images():
    pixels = RNG.integers(256, size=(100, 16, 16), dtype=np.uint8)
    pixels[:2], pixels[5] = 255, pixels[6] // 4 * 4
    files = [*map(png, pixels[:97]), png(pixels[97].astype(np.uint16) * 200), b"no image", None]
    test = of_images([files[0], files[30]])
    table, leaks = find_other_issues(of_images(files), LABELS, test)
    assert table.blank.tolist() == ["blank image"] * 2 + [""] * 96 + ["unreadable image"] * 2
    assert named(table, "is_duplicate") == ["r5", "r6"]
    assert leaks.tolist() == [-1, 30]


@pytest.mark.parametrize(
    ("n_leaks", "wrong", "words"),
    [
        (0, slice(0), "No copy of a training row was found among the 100 test rows."),
        (
            50,
            slice(70, None),
            "70.0% of the test labels, and with 40.0% without those rows, so they ",
        ),
        (50, slice(70, None), "flatter its score by 30.0 points"),
        (5, slice(90, None), "may be chance"),
        (50, slice(10), "do not raise its score"),
        (100, slice(0), "says nothing about new rows"),
    ],
)
def test_what_is_claimed_of_a_leak(n_leaks, wrong, words):
    predictions = LABELS.to_numpy(object, copy=True)
    predictions[wrong] = "c"
    test = HeldOutRows(LABELS, predictions, np.where(np.arange(100) < n_leaks, 0, -1), Exhibits())
    table, _ = find_other_issues(of_texts(TEXTS), LABELS)
    assert words in other_sentences(OtherIssues(table, test))[0]


def test_the_page_shows_conflicts_first_and_no_prediction(tmp_path):
    table, _ = find_other_issues(of_texts(TEXTS), LABELS)
    labels = pd.Series(["a"], ["t1"])
    test = HeldOutRows(
        labels, np.array(["secret"]), np.array([50]), Exhibits(pd.Series([TEXTS[50]]))
    )
    html = page(tmp_path, OtherIssues(table, test))
    section = html[html.index('id="others"') : html.index('id="review"')]
    places = [
        section.index(f"<bdi>{name}</bdi>") for name in ("t1", "r50", "r7", "r20", "r8", "r0")
    ]
    assert places == sorted(places)
    assert "copy of 1 of the 1 test row" in html[: html.index('id="others"')]
    assert "&lt;script&gt;" in section and "<script" not in section and "secret" not in html


def test_the_page_has_no_such_section_where_there_is_nothing_to_say(tmp_path):
    table, _ = find_other_issues([Column("x", "number", np.arange(100.0) % 5)], LABELS)
    assert page(tmp_path, OtherIssues(table)) == page(tmp_path, None)
