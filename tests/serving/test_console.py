from playwright.sync_api import expect


def listed(page):
    return page.locator("#list button").evaluate_all("buttons => buttons.map(button => button.dataset.item)")


def test_a_click_changes_the_list(page, client, engine):
    page.goto(f"{client.base_url}/?user=u1")
    expect(page.locator("#list button")).to_have_count(8)
    assert page.locator("#graph .center").count() > 3
    assert page.locator("#scenes li").count() > 3
    expect(page.locator("#list .why").first).not_to_be_empty()
    before, events = listed(page), engine.status()["events"]
    page.locator("#list button").last.click()
    expect(page.locator("#scenes .live")).to_have_count(1)
    assert listed(page).index(before[-1]) < len(before) - 1
    assert engine.status()["events"] == events + 1
    assert engine.status()["served"] is None  # looking is not serving
    assert (page.outside, page.errors) == ([], [])


def test_users_text_stays_text(page, client):
    markup = '<img src=x onerror="throw 1"> & a/b?#'
    client.post("/items", json=[{"item": markup, "title": markup}])
    client.post("/events", json=[{"user": markup, "item": markup}])
    page.goto(str(client.base_url))
    expect(page.locator("#list button")).to_have_count(8)
    page.fill("#user", markup)
    page.press("#user", "Enter")
    expect(page.locator("#scenes li")).to_have_text([markup])
    assert page.locator("img").count() == 0
    assert page.errors == []


def test_the_console_asks_for_the_key(page, serve, engine):
    page.goto(str(serve(engine.path, key="sesame").base_url))
    expect(page.locator("#problem")).to_contain_text("API key")
    page.fill("#key", "sesame")
    page.press("#key", "Enter")
    expect(page.locator("#list button")).to_have_count(8)


def test_the_api_docs_work_with_no_network(page, client):
    page.goto(f"{client.base_url}/docs")
    page.get_by_text("/recommend", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"known_user"')
    assert (page.outside, page.errors) == ([], [])
