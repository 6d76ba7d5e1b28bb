"""Which rows the page has and what it shows of them, read from its HTML."""

import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from skepd.review import write_report
from skepd.review._cells import shown_cells
from skepd.review._page._rows import other_rows


@pytest.fixture
def found(tmp_path, make_issues):
    """The matches of a pattern in the page for two rows."""

    def find(pattern, **options):
        page = write_report(make_issues(["a", "b"]), tmp_path / "r.html", **options)
        return re.findall(pattern, page.read_text(encoding="utf-8"))

    return find


@pytest.mark.parametrize("kind", ["context", "images", "signals", "groups", "annotators"])
def test_a_mark_changes_with_what_its_own_row_shows(found, kind):
    values = np.arange(3) if kind.endswith(("ps", "rs")) else np.eye(3)
    values = values[:, None] if kind == "images" else values
    before, after = (found('data-mark="(.*?)"', **{kind: values[[0, at]]}) for at in (1, 2))
    assert before[0] == after[0] and before[1] != after[1]


def test_a_mark_stays_when_a_column_becomes_the_group(found):
    table, mark = pd.DataFrame({"site": ["x", "y"], "age": [3, 4]}), 'data-mark="(.*?)"'
    assert found(mark, context=table) == found(mark, context=table[["age"]], groups=table["site"])


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (pd.Series([4.9, 1e-5], dtype="float32"), ["4.9", "1e-05"]),
        (["4.900000095367432", "9.999999747378752e-06"], ["4.9", "1e-05"]),
        (["4.900000095367433", "1234567.125", "007.50", "12345678901234567890"], None),
        (["2024-04-07 00:00:00", ""], ["2024-04-07", ""]),
        (pd.to_datetime(["2024-04-07", None], utc=True), ["2024-04-07", ""]),
        (["2024-04-07 00:00:00", "2024-04-07 00:30:00"], None),
    ],
)
def test_numbers_and_dates_read_as_they_were_written(values, shown):
    assert shown_cells(values) == (shown or values)


def test_each_finding_and_the_unlabelled_rows_get_their_share_of_a_small_page():
    issues = pd.DataFrame({"label_quality": np.r_[np.linspace(0, 1, 900), np.full(100, np.nan)]})
    issues = issues.assign(is_verified=issues.index == 500, is_unsure=issues.index == 900)
    rows = other_rows(issues, np.arange(10), [np.arange(500, 600), np.arange(800, 805)], 100)
    expected = [*range(10, 50), *range(501, 521), *range(800, 805), *range(901, 926)]
    assert sorted(rows) == expected


@pytest.mark.parametrize("is_opened", [False, True])
def test_a_phone_photo_stands_upright_and_a_broken_one_is_named(found, tmp_path, is_opened):
    exif = Image.Exif()
    exif[0x0112] = 6  # turned by a quarter
    Image.effect_noise((200, 100), 50).save(tmp_path / "photo.jpg", exif=exif)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "photo.jpg").read_bytes()[:2000])
    with Image.open(tmp_path / "photo.jpg") as photo, Image.open(tmp_path / "cut.jpg") as cut:
        photo, cut = (each if is_opened else each.filename for each in (photo, cut))
        (source,) = found('src="data:image/jpeg;base64,(.*?)"', images=[photo, None])
        assert Image.open(io.BytesIO(base64.b64decode(source))).size == (100, 200)
        with pytest.raises(ValueError, match=r"row b, .*cut\.jpg, cannot be read.*truncated"):
            found("", images=[photo, cut])


def test_flat_images_are_told_from_signals_of_the_same_length(found):
    digits = load_digits().images[:2]
    large = np.pad(np.kron(digits, np.ones((3, 3))), [(0, 0), (2, 2), (2, 2)]).reshape(2, 784)
    for flat in (digits.reshape(2, 64), large, pd.Series(list(large))):
        assert found("<img|<path", context=flat) == ["<img"] * 2
    walk = np.random.default_rng(0).normal(size=(2, 784)).cumsum(axis=1) + 100
    assert found("<img|<path", context=walk) == ["<path"] * 2
    assert found("<img|<path", context=large, sampling_rate=100) == ["<path"] * 2
    with pytest.raises(ValueError, match="a flat image or a signal"):
        found("", context=large.repeat(3, axis=1))
