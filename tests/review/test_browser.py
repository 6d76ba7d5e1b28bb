"""The page as its reviewer uses it, in the system's Chromium and Firefox."""

import hashlib
import json
import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.browsers import PROGRAMS, launched, program_of
from skepd import audit_proba
from skepd._command import main
from skepd.review import _page, read_sheet, write_report
from skepd.review._format import row_keys
from skepd.review._page._cards import Exhibits
from skepd.review._page._report import write_page
from tests.review.sites import IS_A, SITE, overlapping

IDS = [f"r{at:02}" for at in range(12)]
TEXTS = [f"text {at}." for at in range(12)]
MANY = ["Loyalty card", "Support", "Yoga", "Delivery", *(f"Class {at}" for at in range(36))]
# Keys, clicks, scrolling, layout, storage and downloads are tried in both browsers. What the script
# then makes of them is the same in any, and Firefox takes twice as long. Only Chromium shares its
# storage between files, and prints to a file here.
in_chromium = pytest.mark.parametrize("browser", ["Chromium"], indirect=True)


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, tmp_path_factory):
    pytest.importorskip({"Chromium": "playwright", "Firefox": "marionette_driver"}[request.param])
    if program_of(request.param) is None:
        pytest.skip(f"needs {' or '.join(PROGRAMS[request.param])} on the PATH")
    with launched(request.param, tmp_path_factory.mktemp("downloads")) as tab:
        tab.resize(1366, 768)
        yield tab


@pytest.fixture
def tab(browser):
    """Also fails the test if the page raises an error, or asks for anything but itself."""
    yield browser
    faults = browser.js("[...window.errors ?? [], ...performance.getEntriesByType('resource')]")
    browser.js("localStorage.clear(), (window.errors = null)")
    assert not faults


@pytest.fixture
def show(tab, tmp_path):
    """Writes the page, over the last one of that name, and goes to its first open row."""

    def write_and_open(issues, name="r.html", starts=True, **options):
        tab.open(write_report(issues, tmp_path / name, **options))
        if starts:
            tab.click("#start")
        return listed(tab)

    return write_and_open


def listed(tab):
    return tab.each(".row", "it.dataset.id")


def current(tab):
    return tab.one(".current", "it?.dataset.id ?? null")


def states(tab):
    return dict(tab.each(".answered", "[it.dataset.id, it.querySelector('.state').innerText]"))


def download(tab, button="#download"):
    return tab.downloaded(lambda: tab.click(button))


def lines_of(file):
    return pd.read_csv(file, dtype=str, index_col=0)


def answers(tab, issues):
    return read_sheet(download(tab), issues).dropna().to_dict()


def wait_until_current_is_in_view(tab):
    box = "document.querySelector('.current').getBoundingClientRect()"
    tab.wait_for(f"{box}.top > 0 && {box}.bottom <= innerHeight")


def stop_the_clock(tab):
    """Input then counts as quick, however busy the machine is."""
    tab.js("void Object.defineProperty(Event.prototype, 'timeStamp', {get: () => 1})")


def test_every_way_of_answering_moves_on_and_a_reload_keeps_the_place(tab, show, make_issues):
    issues = make_issues()
    rows = show(issues)
    assert tab.each(".turn", "it.innerText") == [f"{at} of 6" for at in range(1, 7)]
    tab.click(".current [value=Sports]")
    tab.press(*"ys?2")
    tab.reload()
    assert current(tab) == rows[5] and tab.text("#progress-text") == "5 of 6 answered"
    wait_until_current_is_in_view(tab)
    tab.press("u")
    assert current(tab) == rows[4] and tab.text("#pending") == "4 not downloaded"
    file = tab.downloaded(lambda: tab.press("d"))
    assert read_sheet(file, issues).dropna().to_dict() == {
        rows[0]: "Sports",
        rows[1]: issues["given_label"][rows[1]],
        rows[2]: issues["suggested_label"][rows[2]],
    }
    assert list(lines_of(file)) == ["given_label", "answer", "skepd_key"]
    assert lines_of(file)["answer"].eq("?").sum() == 1 and file.name.startswith("answers-round-1-")
    assert tab.text("#pending") == "All downloaded"
    tab.press("k", "1", "k", "k", "Delete")
    assert tab.text("#pending") == "1 not downloaded" and set(states(tab)) == {*rows[:2], rows[3]}

    tab.js("void (window.confirm = () => true)")
    tab.click("#clear")
    assert not states(tab)
    tab.click("#undo")
    assert len(states(tab)) == 3


@pytest.mark.parametrize("way", ["click_at", "tap_at"])
def test_a_double_click_answers_one_row_once(tab, show, make_issues, way):
    rows = show(make_issues(IDS).assign(given_label="Business", suggested_label="Sci/Tech"))
    tab.press(*"yy")
    stop_the_clock(tab)
    getattr(tab, way)(*tab.middle(".current [value=Sports]"), times=2)
    tab.wait_for("document.querySelectorAll('.answered').length > 2")
    wait_until_current_is_in_view(tab)
    assert list(states(tab).values())[2:] == ["Corrected to Sports"] and current(tab) == rows[3]


def test_a_key_never_answers_a_row_that_cannot_be_read(tab, show, make_issues):
    issues = make_issues(IDS, classes=list(range(10)))
    rows = show(issues, context=["word " * 150] * 12, starts=False)
    tab.js("scrollTo(0, 0)")
    tab.press("7")
    assert not states(tab)
    buttons = "it.getBoundingClientRect().top - document.querySelector('#toolbar').offsetHeight"
    tab.one(".current .choices", f"scrollBy(0, {buttons})")
    tab.settle()
    tab.press("7")
    assert not states(tab)
    tab.press(*"10")
    assert answers(tab, issues) == {rows[0]: 1, rows[1]: 0}

    tab.one(".row:nth-child(9)", "it.scrollIntoView({block: 'center'})")
    tab.settle()
    assert current(tab) == rows[8]


def test_a_row_taller_than_the_screen_is_answered_at_its_end(tab, show, make_issues):
    rows = show(make_issues(IDS), signals=np.ones((12, 12, 50)))
    tab.one(".current", "it.scrollIntoView({block: 'end'})")
    tab.settle()
    tab.press("y")
    assert list(states(tab)) == rows[:1]


@in_chromium
def test_skipped_rows_come_back_and_the_end_takes_no_more_keys(tab, show, make_issues):
    rows = show(make_issues())
    tab.press(*"yjyyyy")
    assert current(tab) == rows[1] and not tab.is_shown("#finish")
    tab.press(*"y12?")
    assert list(states(tab).values()) == ["Label confirmed"] * 6
    assert re.match(r"The batch is done\s+Now download", tab.text("#finish"))
    assert len(lines_of(download(tab, "#finish-download"))) == 6


@in_chromium
def test_a_rerun_keeps_every_answer_under_the_key_that_it_was_given(tab, show, audited):
    texts = pd.Series([f"note {at}" for at in range(300)], audited.index)
    rows = show(audited, context=texts, n_rows=20)
    keys = dict(tab.each(".row", "[it.dataset.id, it.dataset.key]"))
    tab.press(*"yy?")
    download(tab)
    tab.press(*"y" * 12)
    tab.fill("#given", "Sports")

    rerun = audited.assign(is_verified=audited.index.isin(rows[:2]))
    rerun.loc[rows[2], "label_quality"] = 0.0
    assert set(rows[3:15]) - set(show(rerun, context=texts, n_rows=8, starts=False))
    assert tab.one("#given", "it.value") == "" and tab.text("#pending") == "12 not downloaded"
    file = download(tab)
    assert lines_of(file)["skepd_key"].to_dict() == {row: keys[row] for row in rows[2:15]}
    assert file.name.startswith("answers-round-2-")

    show(rerun, context=texts, starts=False)
    tab.fill("#show", "answered")
    assert set(listed(tab)) == set(rows[3:15])  # and not the row that was "not sure"


@in_chromium
def test_an_answer_stays_due_until_the_audit_has_that_very_answer(tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).uniform(0, 60, 60)
    pd.DataFrame({"x": x, "label": np.where(x < 30, "a", "b")}).to_csv("data.csv", index=False)
    command = ["audit", "data.csv", "--label", "label"]
    main(command)
    tab.open(tmp_path / "audit" / "report.html")
    tab.click("#start")
    tab.press(*"111")
    mine = lines_of(download(tab))
    mine.assign(answer=["a", "b", "?"]).to_csv("colleague.csv")
    assert main([*command, "--verified", "colleague.csv"]) == 0
    tab.reload()
    assert lines_of(download(tab)).equals(mine[1:])


def test_a_new_batch_opens_on_the_findings(tab, show, audited, tmp_path):
    rows = show(audited, n_rows=20)
    tab.press(*"y" * 12)
    write_report(
        audited.assign(is_verified=audited.index.isin(rows[:6])), tmp_path / "r.html", n_rows=20
    )
    tab.reload()
    assert tab.js("scrollY") == 0


@in_chromium
def test_only_a_changed_row_loses_its_answer_and_that_is_set_aside(tab, show, make_issues):
    issues = make_issues(IDS)
    show(issues, context=TEXTS)
    tab.press(*"3" * 12)
    changed = issues.copy()
    changed.loc[["r00", "r01"], "given_label"] = ["Sci/Tech", "Sports"]
    show(changed, context=[*TEXTS[:11], "another text"])
    assert set(states(tab)) == set(IDS[2:11])
    # r01 has been mended to this very answer, which still counts.
    assert answers(tab, changed) == dict.fromkeys(IDS[1:11], "Sports")
    assert tab.text("#pending") == "2 set aside"
    assert list(lines_of(download(tab, "#leftovers button")).index) == ["r00", "r11"]


@in_chromium
def test_other_data_with_the_same_labels_gets_none_of_the_answers(tab, show, audited):
    first, second = np.random.default_rng(0).random((2, 300, 4))
    show(audited, n_rows=9, context=first)
    tab.press(*"y" * 9)
    show(audited, n_rows=4, context=second, starts=False)
    assert not states(tab) and tab.one("#download", "it.disabled")
    show(audited, n_rows=9, context=first, starts=False)
    assert len(states(tab)) == 9


@in_chromium
def test_two_people_split_a_batch_in_two_copies(tab, show, make_issues):
    issues = make_issues(IDS)
    rows = show(issues, "first.html")
    tab.press(*"yy")
    show(issues, "second.html")
    assert not states(tab)
    tab.fill("#from", "9")
    tab.press("Enter", *"yyyyy")
    assert listed(tab) == rows[8:] and "Your part of the batch is done" in tab.text("#finish")
    tab.reload()
    file = download(tab)
    assert set(lines_of(file).index) == set(rows[8:]) and "-rows-9-to-12-" in file.name


@in_chromium
def test_a_moved_page_offers_its_answers_and_a_second_tab_follows(tab, show, make_issues):
    rows = show(make_issues(), "before.html")
    tab.press(*"yy")
    show(make_issues(), "after moving.html")
    with tab.page.expect_popup() as second:
        tab.js("void open(location.href)")
    second.value.wait_for_load_state()
    tab.click("#leftovers button")
    assert list(states(tab)) == rows[:2]
    second.value.get_by_text("2 of 6 answered").wait_for()
    second.value.close()


@in_chromium
def test_answers_left_by_version_0_2_0_are_offered(tab, show, make_issues):
    issues = make_issues(IDS)
    show(issues, n_rows=3)
    labels = pd.util.hash_pandas_object(issues["given_label"].astype(str)).to_numpy()
    start = f"skepd-1-{hashlib.sha256(labels.tobytes()).hexdigest()[:16]}"
    stored = {f"{start}/{key}": '"Sports"' for key in row_keys(issues)}
    tab.js(f"void Object.assign(localStorage, {json.dumps(stored)})")
    tab.reload()
    assert not states(tab)
    tab.click("#leftovers button")
    assert len(states(tab)) == 3 and answers(tab, issues) == dict.fromkeys(IDS, "Sports")


def test_many_classes_are_found_by_typing_any_part(tab, show, make_issues):
    issues = make_issues(IDS, classes=MANY).assign(given_label="Class 0", suggested_label="Class 5")
    rows = show(issues)
    assert tab.each(".current small", "it.innerText") == ["label", "suggested"]
    stop_the_clock(tab)
    for typed in ["Loyalty", "support", "yoga", "delivery", "/card", "31", "class 3"]:
        tab.press(*typed, "Enter")
    tab.press(*"/class", "Enter")
    assert len(states(tab)) == 7
    tab.press("ArrowDown", "ArrowDown", "Enter", "s")
    tab.click(".current input")
    tab.click("#classes [data-answer='Class 2']", times=2)
    meant = [*MANY[:4], "Loyalty card", "Class 31", "Class 3", "Class 1", "Class 5", "Class 2"]
    assert answers(tab, issues) == dict(zip(rows, meant, strict=False))


@in_chromium
@pytest.mark.parametrize("word", ["Loyalty", "sports"])
def test_typing_a_name_among_few_classes_answers_nothing(tab, show, make_issues, word):
    rows = show(make_issues(classes=["Loyalty", "Sports"]))
    stop_the_clock(tab)
    tab.press(*word)
    assert not states(tab)
    tab.press("1")
    assert list(states(tab)) == rows[:1]


@in_chromium
def test_a_class_that_is_one_letter_has_that_key(tab, show, make_issues):
    issues = make_issues(classes=["N", "S", "Y"]).assign(given_label="N", suggested_label="Y")
    rows = show(issues)
    tab.press(*"sy")
    assert answers(tab, issues) == {rows[0]: "S", rows[1]: "Y"} and not tab.is_shown("#key-s")


def test_keys_work_from_a_drop_down_and_in_any_alphabet(tab, show, make_issues):
    show(make_issues())
    tab.fill("#sort", "id")
    tab.one("#review", "it.scrollIntoView()")
    tab.press("y")
    for key, code in [("н", "KeyY"), ("é", "Digit2"), ("؟", "Slash")]:
        options = json.dumps({"key": key, "code": code, "bubbles": True})
        tab.js(f"document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {options}))")
    assert list(states(tab).values())[:2] == ["Label confirmed"] * 2 and len(states(tab)) == 4


@in_chromium
def test_rows_sort_and_filter_and_nothing_gives_a_hidden_suggestion_away(tab, show, audited):
    batch = show(audited, context=[f"note {at}." for at in range(300)])
    assert tab.text("#progress-text") == "0 of 100 answered"
    tab.click("#more")
    assert len(listed(tab)) == 100
    for control, value in {"#sort": "id", "#given": "Business", "#suggested": "Sports"}.items():
        tab.fill(control, value)
    assert listed(tab) == audited.index[:30].tolist()
    tab.one("#search", "it.focus()")
    tab.press(*"note 1")
    assert listed(tab) == ["n001", *audited.index[10:20]] and not states(tab)

    tab.click("#start")
    tab.fill("#sort", "doubt")
    assert listed(tab) != batch
    tab.press("h")
    tab.reload()
    assert listed(tab)[:50] == batch and not tab.is_shown("#suggested")
    assert not re.search("suggest|likeliest|doubt", tab.text("#rows"))
    tab.click("#start")
    tab.press("s")
    assert not states(tab)


def test_a_finding_leads_to_its_rows(tab, show, audited, monkeypatch):
    site = pd.Series(np.where(np.arange(300) >= 290, "north", "south"), audited.index, name="site")
    rater = pd.Series(np.arange(300) % 2, audited.index, name="rater")
    first_screen, linked = _page._report.first_screen, {"linked": [np.arange(290, 300)]}
    monkeypatch.setattr(_page._report, "first_screen", lambda *given: first_screen(*given) | linked)
    show(audited, groups=site, annotators=rater, n_rows=110)
    tab.fill("#search", "nothing")

    def follow(**wanted):
        tab.one("h1", f"it.dataset.filter = {json.dumps(json.dumps(wanted))}")
        tab.click("h1")
        return listed(tab)

    assert set(follow(group="north", annotator="1")) == set(audited.index[291::2])
    wait_until_current_is_in_view(tab)
    assert tab.text(".current header").split()[1:] == ["site", "north", "rater", "1"]
    assert tab.text("label:has(#group) bdi") == "site"
    assert not follow(group="west")


@in_chromium
def test_a_row_without_a_label_is_answered_after_the_batch(tab, show, make_issues):
    issues = make_issues()
    issues.loc["7", ["given_label", "label_quality", "is_issue"]] = [None, np.nan, False]
    assert "7" not in show(issues)
    tab.press(*"?????")
    tab.click("#go-on")
    tab.press("y")
    assert current(tab) == "7" and "7" not in states(tab)
    tab.press("s")
    assert answers(tab, issues) == {"7": "Sports"}


def test_users_text_stays_text_and_fits_a_phone(tab, show, make_issues, request):
    request.addfinalizer(lambda: tab.resize(1366, 768))
    markup = "</script><img src=x onerror=\"document.title='run'\">{{7*7}}'"
    issues = make_issues([markup, '=a,"b"'], classes=[markup, "=1+1"])
    context = {markup: [markup, "w" * 400], "العمر": ["1", "2"], "city": ["دبي", "مصر"]}
    tab.resize(360, 700)
    show(issues, context=context, title=markup, groups=pd.Series([markup, "b"], name=markup))
    assert tab.js("document.title") == markup and markup in tab.each(".text", "it.innerText")
    assert not tab.each("img", "1")
    assert tab.js("document.documentElement.scrollWidth <= innerWidth")
    span = "(range => (range.selectNodeContents(it), range))(new Range())"
    lefts = tab.each(".current :is(dt, dd)", f"Math.round({span}.getBoundingClientRect().left)")
    assert lefts[::2] == lefts[1::2]
    tab.press(*[tab.one("[value='=1+1'] kbd", "it.textContent")] * 2)
    assert answers(tab, issues) == dict.fromkeys(issues.index, "=1+1")


def test_lost_storage_is_announced_and_loses_no_answer(tab, show, make_issues):
    issues = make_issues()
    show(issues)
    tab.js("void (Storage.prototype.setItem = () => { throw Error(); })")
    tab.press(*"yy")
    assert tab.is_shown("#unsaved") and len(answers(tab, issues)) == 2


def test_a_larger_image_never_shows_smaller_and_each_enlarges(tab, show, make_issues):
    images = [np.eye(side) for side in (28, 64, 96, 1000)]
    show(make_issues(IDS[:4]), images=images)
    tab.fill("#sort", "id")
    widths = tab.each(".row img", "it.width")
    assert widths == sorted(widths) and widths[0] > 200
    tab.click(".row:last-child img")
    tab.wait_for("document.querySelector('#zoom img').naturalWidth === 800")
    assert tab.one("#zoom img", "it.height") > 600
    tab.press("z")
    assert not tab.is_shown("#zoom")


def test_an_ecg_enlarges_to_strips_on_which_rows_are_answered(tab, show, make_issues):
    ecg = np.zeros((6, 30 * 360))
    ecg[:, 15 * 360], ecg[:, 22 * 360 : 24 * 360] = 1, np.nan
    rows = show(make_issues(), signals={"<b>": ecg}, sampling_rate=360)
    n_strips = "document.querySelectorAll('#zoom[open] .traces').length"
    tab.click(".current .traces")
    tab.wait_for(f"{n_strips} === 3")
    assert tab.text("#zoom figcaption") == "<b>"
    assert tab.each("#zoom path", "it.getAttribute('d').split('M').length - 1") == [1, 1, 2]
    peak = "it.getAttribute('d').match(/L(\\d+) 6L/)[1] - it.parentNode.viewBox.baseVal.x"
    share = tab.one("#zoom .traces + * path", f"({peak}) / it.parentNode.viewBox.baseVal.width")
    assert share == pytest.approx(0.5, abs=0.002)
    tab.press("+")
    tab.wait_for(f"{n_strips} === 6")
    tab.press("y")
    tab.wait_for(f"{n_strips} === 6")
    tab.click("#zoom [value=Sports]", times=2)
    assert list(states(tab)) == rows[:2] and tab.text("#zoom .turn") == "3 of 6"
    tab.press("z")
    assert not tab.is_shown("#zoom")


@in_chromium
def test_print_has_every_listed_row_whole(tab, show, audited):
    show(audited, context=["line\n" * 30] * 300, n_rows=60)
    tab.page.pdf()
    tab.page.emulate_media(media="print")
    printed, n_rows = tab.text("#printed"), len(listed(tab))
    is_cut = tab.each(".text", "it.scrollHeight > it.clientHeight")
    tab.page.emulate_media(media="screen")
    assert printed.startswith("Printed below: 60 rows.") and n_rows == 60 and not any(is_cut)


@in_chromium
@pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
def test_the_first_screen_fits_and_prints_with_awkward_names(tab, show, request):
    request.addfinalizer(lambda: (tab.resize(1366, 768), tab.page.emulate_media(media="screen")))
    given, _, proba = overlapping(np.where(IS_A, 0.45, 0.1), 10)
    names = np.array([f"{'Obstructive apnea with arousal, ' * 2}{at}" for at in range(10)])
    site, rater = ("مستشفى " + SITE).rename("الموقع"), (SITE + "'<i>").rename("rater")
    show(audit_proba(names[given], proba, annotators=rater), groups=site, n_rows=5, starts=False)
    assert "The rater “A'<i>” stands out" in tab.text(".statements")
    assert f"\u2068{site.name}\u2069 “\u2068{site[0]}\u2069”" in tab.text(".statements")
    assert tab.each(".legend li", "it.innerText") == names.tolist()
    for width, height in (1366, 768), (390, 844):
        tab.resize(width, height)
        assert tab.one(".answers", "it.getBoundingClientRect().bottom + scrollY") < height
        assert tab.js("document.documentElement.scrollWidth") == width
    tab.page.emulate_media(media="print")
    tab.resize(718, 1047)  # A4 within its margins
    assert not any(tab.each(".hero, .panel, .scrolls", "it.scrollWidth > it.clientWidth"))
    assert tab.one(".scale", "getComputedStyle(it).printColorAdjust") == "exact"


@in_chromium
def test_a_page_without_a_batch_opens_on_its_suspects(tab, make_issues, tmp_path):
    issues = make_issues(IDS).assign(is_issue=np.arange(12) < 8)[::-1]
    options = {"warnings": [], "n_rows": 12, "random_state": 0}
    write_page(issues, tmp_path / "c.html", Exhibits(), title="Check", n_batch=0, **options)
    tab.open(tmp_path / "c.html")
    assert listed(tab) == IDS[:8]
    assert not re.search("batch|checked by a person", tab.text("main"), re.IGNORECASE)


@in_chromium
def test_a_measurement_is_typed_confirmed_or_mended_by_its_factor(tab, show, measured):
    show(measured, starts=False)
    tab.fill("#sort", "id")
    tab.click(".current h3")
    assert "70.1 to 110" in tab.text(".current") and "10 times too large" in tab.text(".current")
    tab.press(*"ss1,200", "Enter")
    assert current(tab) == "b" and "two ways" in tab.text("#notice")
    tab.press(*"1,2340", "Enter", *"y-7,5")
    tab.click(".current form button")
    tab.press("?")
    tab.reload()
    assert states(tab)["f"] == "Not sure"
    assert answers(tab, measured) == {"a": 95.5, "b": 1.234, "d": 101.5, "e": -7.5}
