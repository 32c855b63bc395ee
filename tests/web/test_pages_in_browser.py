"""static/forms.js, the header and the API reference, in Chromium."""

from playwright.sync_api import expect

from app.accounts.tokens import list_tokens
from tests.support.cases import make_case

ALL_COUNTS = ["1,203 urgent late", "11,204 review late", "12 unreadable", "120 possible risk", "13 to follow up"]
ALL_COUNTS += ["12 for second review", "10 escalated"]


def test_repeated_submit_creates_one_token(open_page, db):
    page = open_page("admin")
    page.goto("/admin/tokens")
    page.locator("[name=source]").fill("forum")
    page.locator("[name=source]").evaluate("({form}) => { form.requestSubmit(); form.requestSubmit(); }")
    expect(page.locator(".secret code")).to_contain_text("screener_")
    page.reload()
    assert len(list_tokens(db)) == 1


def test_post_error_appears_in_form_and_keeps_input(open_page):
    page = open_page("admin", "ada")
    page.goto(f"/admin/people/{page.actor.id}")
    page.get_by_role("radio", name="Auditor").check()
    page.get_by_role("button", name="Change role").click()
    expect(page.locator("form[action$=role]").get_by_role("alert")).to_contain_text("ada is the last admin")
    expect(page.get_by_role("radio", name="Auditor")).to_be_checked()


def test_network_error_appears_in_form_and_allows_retry(open_page):
    page = open_page("moderator")
    page.goto("/account")
    button = page.get_by_role("button", name="Sign out my other browsers")
    page.route("**/sign-out-elsewhere", lambda route: route.abort(), times=1)
    button.click()
    expect(page.locator("main form").get_by_role("alert")).to_contain_text("did not answer")
    button.click()
    expect(page.locator("#notices")).to_contain_text("Your other browsers are signed out.")


def test_get_error_appears_in_form(open_page):
    page = open_page("admin")
    page.goto("/admin/privacy")
    page.locator("[name=case]").fill("404")
    page.locator("[name=case]").press("Enter")
    expect(page.locator("form:has([name=case])").get_by_role("alert")).to_contain_text("404")


def test_erasure_flow_supports_download_and_back(open_page, db):
    make_case(db, author="thornquist")
    db.commit()
    page = open_page("admin")
    page.goto("/admin/privacy")
    page.locator("[name=name]").fill("thornquist")
    page.locator("[name=name]").press("Enter")
    page.locator("form[action='/admin/privacy/author'] button").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export as JSON").click()
    assert "thornquist" in download.value.path().read_text()
    page.evaluate("history.back()")
    expect(page.locator("form[action='/admin/privacy/retention']")).to_be_visible()


def test_header_is_one_row_at_1280_pixels(open_page):
    page = open_page("admin", "alexandra.thornquist@example.org", viewport={"width": 1280, "height": 720})
    items = "".join(f"<li><a href='/queue'>{count}</a></li>" for count in ALL_COUNTS)
    page.route("**/queue/counts", lambda route: route.fulfill(body=f"<ul>{items}</ul>", content_type="text/html"))
    page.goto("/account")
    expect(page.locator("#counts li")).to_have_count(len(ALL_COUNTS))
    assert page.get_by_role("banner").bounding_box()["height"] < 56
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def test_api_reference_renders_without_external_requests(open_page, server_url):
    page = open_page()
    page.set_default_timeout(120_000)  # The script is 1.8 MB.
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto("/docs")
    page.locator(".opblock-post [data-path='/api/v1/posts']").click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
    expect(page.get_by_text("Request body")).to_be_visible()
    assert [url for url in urls if not url.startswith((server_url, "data:"))] == []
