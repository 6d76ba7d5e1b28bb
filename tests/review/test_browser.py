"""The page, driven in the system's Chromium."""

import shutil

import pytest

from skepd.review import read_sheet, write_report

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def open_report(browser, tmp_path):
    """Also fails the test if the page raises an error, or asks for anything but itself."""
    session, faults = browser.new_context(offline=True), []
    session.set_default_timeout(20_000)
    session.on("request", lambda request: request.url.endswith(".html") or faults.append(request))
    session.on("weberror", lambda error: faults.append(error.error))

    def open_page(issues, name="r.html", script="", **options):
        page = session.new_page()
        page.add_init_script(script)
        page.goto(write_report(issues, tmp_path / name, **options).as_uri())
        return page

    yield open_page
    session.close()
    assert not faults


def downloaded(page, issues):
    with page.expect_download() as download:
        page.click("#download")
    return read_sheet(download.value.path(), issues).dropna().to_dict()


def listed(page):
    return page.locator(".row h3").all_inner_texts()


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def test_answers_by_mouse_and_keyboard_survive_undo_and_reload(open_report, make_issues):
    issues = make_issues()
    page = open_report(issues)
    page.locator(".row").first.get_by_role("button", name="Sports").click()
    press(page, "j1?y2")
    expect(page.locator("#progress-text")).to_have_text("5 of 6 answered")
    page.reload()
    press(page, "u")
    expect(page.locator("#progress-text")).to_have_text("4 of 6 answered")
    expect(page.locator(".state").first).to_have_text("Corrected to Sports")
    assert downloaded(page, issues) == {"007": "Sports", "7": "Business", "100000": "Business"}

    other = open_report(make_issues(classes=["Business", "Sports"]), "other.html")
    expect(other.locator("#progress-text")).to_have_text("0 of 6 answered")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#clear")
    expect(page.locator("#progress-text")).to_have_text("0 of 6 answered")
    page.click("#undo")
    expect(page.locator("#progress-text")).to_have_text("4 of 6 answered")


def test_rows_sort_and_filter_and_suggestions_hide(open_report, audited):
    page = open_report(audited, context=[f"note {at}." for at in range(300)])
    assert listed(page) == audited["label_quality"].sort_values(kind="stable").index[:50].tolist()
    page.click("#more")
    assert len(listed(page)) == 100
    page.select_option("#sort", "id")
    page.select_option("#given", "Business")
    page.select_option("#suggested", "Sports")
    assert listed(page) == audited.index[:30].tolist()
    page.locator("#search").press_sequentially("note 1")
    assert listed(page) == ["n001", *audited.index[10:20]]
    expect(page.locator("#progress-text")).to_have_text("0 of 300 answered")

    page.check("#hide")
    page.reload()
    assert page.locator(".verdict").first.inner_text().split() == ["Labelled", "Business"]
    expect(page.locator("#suggested")).to_be_hidden()
    page.click("#start")
    press(page, "y")
    expect(page.locator("#progress-text")).to_have_text("1 of 100 answered")


def test_users_text_stays_text_and_fits_a_phone(open_report, make_issues):
    markup = "</script><img src=x onerror=\"document.title='run'\">{{7*7}}'"
    issues = make_issues([markup, '=a,"b"'], classes=[markup, "=1+1"])
    context = {markup: [markup, "w" * 400]}
    page = open_report(issues, context=context, title=markup, groups=[markup, "b"])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.title() == page.locator(".text").first.inner_text() == markup
    assert not page.locator("img").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for row in page.locator(".row").all():
        row.get_by_role("button", name="=1+1").click()
    assert downloaded(page, issues) == dict.fromkeys(issues.index, "=1+1")


def test_a_digit_answers_its_own_class_but_never_an_unseen_row(open_report, make_issues):
    issues = make_issues(classes=list(range(10)))
    page = open_report(issues)
    press(page, "7")
    expect(page.locator("#progress-text")).to_have_text("0 of 6 answered")
    press(page, "10")
    assert downloaded(page, issues) == {"007": 1, "7": 0}


def test_many_classes_are_typed_and_lost_storage_is_announced(open_report, make_issues):
    issues = make_issues(classes=[f"Class {number}" for number in range(40)])
    page = open_report(issues, script="Storage.prototype.setItem = () => { throw Error(); }")
    field = page.get_by_label("Another class").first
    field.fill("class 31")
    field.press("Enter")
    expect(page.locator("#unsaved")).to_be_visible()
    assert downloaded(page, issues) == {"007": "Class 31"}


def test_among_many_classes_an_undisputed_row_has_a_button_for_its_alternative(
    open_report, make_issues
):
    issues = make_issues(classes=[f"Class {number}" for number in range(40)])
    issues = issues.assign(
        suggested_label=issues["given_label"], is_issue=False, alternative_label="Class 31"
    )
    page = open_report(issues)
    offer = page.locator(".row").first.get_by_role("button", name="Class 31")
    offer.click()
    assert downloaded(page, issues) == {"007": "Class 31"}
    page.check("#hide")
    expect(offer).to_be_hidden()
