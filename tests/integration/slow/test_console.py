"""The console's jobs, in headless Chromium."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.parse import urlencode

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from browser import Browser
from system import SERVICES, System, eventually, free_addresses
from web import GATEWAY_PORTS, Caller

TOKENS = {role: role * 8 for role in ("read", "admin")}
MARKUP = '"><script>document.title=1</script><img src=x onerror=alert(1)>&{{7*7}}/../#?'
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
def browser(program, tmp_path_factory):
    with Browser(program("chromium"), program("chromedriver"), tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def other_site(tmp_path_factory):
    """The folder and the URL of a site that has pictures and pages."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "pot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def started(folder, redis, **settings):
    system = System(folder, redis_url=redis.url, namespace=folder.name, **free_addresses(GATEWAY_PORTS), **settings)
    system.url = f"http://{system.settings['http_address']}"
    system.caller = Caller(system.settings["http_address"], TOKENS["admin"])
    return system


def store(system, rpc, request):
    answer = system.caller.call(rpc, request)
    assert answer.status == 200, answer.body
    assert system.caller.call("Status", {"after": answer.json["position"]}).status == 200


@pytest.fixture(scope="module")
def shop(shared_redis, tmp_path_factory, request, other_site):
    """The example shop, with no tokens."""
    examples = request.config.rootpath / "examples/shop"
    with started(tmp_path_factory.mktemp("shop"), shared_redis) as system:
        system.serve(*SERVICES, "gateway")
        assert system.run("import-items", examples / "products.csv").returncode == 0
        assert system.run("import", examples / "events.csv").returncode == 0
        store(system, "UpdateItems", {"items": [{"id": "teapot", "details": {"image": f"{other_site[1]}/pot.svg"}}]})
        yield system


@pytest.fixture(scope="module")
def guarded(shared_redis, tmp_path_factory):
    """No data, and tokens."""
    tokens = {f"{role}_tokens": token for role, token in TOKENS.items()}
    with started(tmp_path_factory.mktemp("guarded"), shared_redis, **tokens) as system:
        system.serve(*SERVICES, "gateway")
        yield system


@pytest.fixture(autouse=True)
def _fresh_browser_and_no_script_or_policy_errors(browser):
    browser.resize(1280)
    browser.execute_cdp_cmd("Network.clearBrowserCookies", {})
    yield
    assert [each for each in browser.get_log("browser") if each["source"] in ("security", "javascript")] == []


def scenarios(system):
    stored = system.caller.call("ListScenarios", {}).json["scenarios"]
    return {each["name"]: each for each in stored}


def sign_in(browser, token):
    browser.navigate(lambda: browser.field("Token").send_keys(token, Keys.ENTER))


def test_the_overview_shows_health_events_and_signals(browser, shop):
    browser.get(shop.url)
    status = shop.client.status()
    assert "All is well" in browser.text
    assert browser.texts(".figures dd")[0] == str(status.users)
    browser.follow("All")
    drawn = browser.execute_script("return [...document.querySelectorAll('.bar title')].map(e => e.textContent)")
    assert status.event_types
    for kind in status.event_types:
        lines = (line.partition(": ") for title in drawn for line in title.splitlines())
        assert sum(int(count) for name, _, count in lines if name == kind.name) == kind.events
    assert len(browser.all(".signals li")) == sum(weight > 0 for weight in status.weights.values())


def test_an_item_is_found_by_keyboard_with_its_picture_and_similar_items(browser, shop):
    def tab_to(wanted):
        for _ in range(12):
            ActionChains(browser).send_keys(Keys.TAB).perform()
            if (focused := browser.switch_to.active_element).accessible_name == wanted:
                return focused
        raise AssertionError(f"the Tab key does not reach {wanted}")

    browser.get(shop.url)
    browser.navigate(lambda: tab_to("Items").send_keys(Keys.ENTER))
    browser.navigate(lambda: tab_to("Words of a title, or an id").send_keys("glass TEAP", Keys.ENTER))
    browser.navigate(lambda: tab_to("Glass teapot").send_keys(Keys.ENTER))
    assert eventually(lambda: browser.all(".subject img")[0].get_property("naturalWidth")) == 7
    similar = [each.title for each in shop.client.similar_items("teapot")]
    assert browser.texts(".results li > div > a")[:10] == similar


def test_a_users_page_has_the_history_and_the_recommendations_with_their_reasons(browser, shop):
    browser.get(f"{shop.url}/users?q=customer-1")
    browser.follow("customer-18")
    answer = shop.client.recommend("customer-18", explain=True)
    assert browser.texts(".results li > div > a") == [each.title for each in answer]
    assert "because of" in browser.texts(".results small")[0]
    history = shop.caller.call("History", {"userId": "customer-18", "count": 15}).json["entries"]
    assert browser.texts("td a") == [each["title"] for each in history]
    Select(browser.all("select")[0]).select_by_visible_text("Most popular")
    browser.follow("Show")
    popular = shop.client.recommend("customer-18", method="popular")
    assert browser.texts(".results li > div > a") == [each.title for each in popular]


def test_a_scenario_is_made_with_a_live_preview_and_deleted(browser, shop):
    def previewed():
        return browser.texts("#preview section:last-child li > div > a")

    browser.get(f"{shop.url}/scenarios/edit")
    browser.field("Name").send_keys("home")
    browser.field("User id").clear()
    browser.follow("Add variant")
    browser.follow("Add pin", 1)
    browser.switch_to.active_element.send_keys("whisk", Keys.TAB, "one")
    eventually(lambda: '"Place" must be a number' in browser.text)
    browser.follow("Save")
    assert "Not saved" in browser.text
    browser.field("Place").send_keys(Keys.CONTROL + "a")
    browser.field("Place").send_keys("1")
    eventually(lambda: previewed() and "hisk" in previewed()[0])
    assert "home" not in scenarios(shop)

    browser.follow("Save")
    assert "Saved" in browser.text
    assert scenarios(shop)["home"]["variants"][1]["selection"]["pins"] == [{"itemId": "whisk", "place": 1}]
    assert "starts their comparison anew" in browser.text

    store(shop, "SetScenario", {"scenario": {"name": "home", "variants": [{"name": "another"}]}})
    browser.follow("Save")
    assert "someone has changed" in browser.text
    assert scenarios(shop)["home"]["variants"][0]["name"] == "another"

    browser.all("main > details summary")[0].click()
    browser.follow("Delete home")
    assert "home" not in scenarios(shop)


def test_variants_are_compared_in_a_chart_and_in_words(browser, shop):
    store(shop, "SetScenario", {"scenario": {"name": "cart", "variants": [{"name": "a"}, {"name": "b"}]}})
    browser.get(f"{shop.url}/scenarios/results?name=cart")
    assert "No results yet" in browser.text

    random, events = Random(1), []
    users = [f"shopper-{at}" for at in range(300)]
    answers = shop.caller.call("BatchRecommend", {"userIds": users, "scenario": "cart", "count": 1}).json["answers"]
    for user, answer in zip(users, answers, strict=True):
        clicks = random.random() < (0.6 if ":b:" in answer["recommendationId"] else 0.1)
        for kind in ["impression", "click"][: 1 + clicks]:
            interaction = {"type": kind, "recommendationId": answer["recommendationId"]}
            events.append({"userId": user, "itemId": "bowl", "interaction": interaction})
    store(shop, "Write", {"events": events})
    results = shop.caller.call("ScenarioResults", {"scenario": "cart"}).json
    browser.refresh()
    assert results["verdicts"]
    assert all(verdict.lower() in browser.text.lower() for verdict in results["verdicts"])
    rates = [each["total"]["clickRate"]["value"] for each in results["variants"]]
    assert browser.texts(".intervals strong")[:2] == [f"{rate:.1%}" for rate in rates]
    worse, better = (each.rect for each in browser.all(".intervals .range")[:2])
    assert worse["x"] + worse["width"] < better["x"]
    browser.follow("Scenarios")
    assert all(verdict.lower() in browser.text.lower() for verdict in results["verdicts"])


def test_markup_in_ids_titles_and_urls_stays_text_and_every_page_fits_a_phone(browser, shop):
    item = {"id": MARKUP, "title": MARKUP + "w" * 200, "details": {"image": "javascript:alert(1)", MARKUP: MARKUP}}
    others = {"dates": {"added": "0"}, "vectors": {"look": {"values": [1, 2]}}}
    store(shop, "UpsertItems", {"items": [item | others]})
    store(shop, "UpdateUsers", {"users": [{"userId": MARKUP, "labels": {"country": MARKUP}}]})
    events = [{"userId": MARKUP, "itemId": each, "interaction": {"type": MARKUP[:40]}} for each in (MARKUP, "beans")]
    store(shop, "Write", {"events": [*events, {"userId": MARKUP, "itemId": MARKUP, "rating": 5}]})
    variant = {"name": "a", "exclude": [MARKUP]}
    store(
        shop, "SetScenario", {"scenario": {"name": "odd", "description": f"</textarea>{MARKUP}", "variants": [variant]}}
    )
    browser.resize(360)
    search, one = urlencode({"q": MARKUP}), urlencode({"id": MARKUP})
    pages = ["", "items", f"items?{search}", f"items/view?{one}", f"items/view?{one}x", f"users?{search}"]
    pages += [f"users/view?{one}", "scenarios", "scenarios/edit?name=odd"]
    for page in pages:
        browser.get(f"{shop.url}/{page}")
        assert MARKUP[:30] in browser.execute_script("return document.body.textContent"), page
        assert len(browser.all("script")) == 1, page
        assert not browser.all("[onerror], img[src^=javascript]"), page
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360, page
    assert "default-src 'none'" in shop.caller.send("GET", "/").headers["Content-Security-Policy"]


def test_another_sites_page_can_link_but_neither_post_nor_read(browser, shop, other_site):
    store(shop, "SetScenario", {"scenario": {"name": "kept", "variants": [{"name": "a"}]}})
    folder, url = other_site
    (folder / "index.html").write_text(
        f'<form method="post" action="{shop.url}/scenarios/delete"><button name="name" value="kept">Post</button>'
        f'</form><a href="{shop.url}/scenarios">Link</a>'
    )
    browser.get(url)
    read = "return fetch(arguments[0]).then(response => response.text(), () => 'refused')"
    assert browser.execute_script(read, f"{shop.url}/users") == "refused"
    browser.get_log("browser")  # which has that refusal
    browser.follow("Post")
    assert "other sites" in browser.text
    assert shop.caller.send("POST", "/scenarios/delete", "name=kept", FORM).status == 403
    browser.get(url)
    browser.follow("Link")
    assert "kept" in browser.texts("h2")


def test_a_newcomer_signs_in_and_is_told_what_to_do(browser, guarded):
    browser.get(f"{guarded.url}/users")
    sign_in(browser, "not-a-known-token")
    assert "not known" in browser.text
    sign_in(browser, TOKENS["read"])
    assert "No users yet" in browser.text
    (cookie,) = browser.get_cookies()
    assert cookie["httpOnly"]
    for page, words in ("Overview", "nearkin import"), ("Items", "No items yet"), ("Scenarios", "No scenarios yet"):
        browser.follow(page)
        assert words in browser.text
    browser.follow("Sign out")
    assert browser.texts("h1") == ["Sign in"]

    stranger = Caller(guarded.settings["http_address"])
    assert stranger.send("POST", "/sign-in", "token=" + "x" * 300_000, FORM | {"Origin": guarded.url}).status == 429
    elsewhere = urlencode({"token": TOKENS["read"], "next": "//shop.example/"})
    assert guarded.caller.send("POST", "/sign-in", elsewhere, FORM | {"Origin": guarded.url}).headers["Location"] == "/"


@pytest.mark.parametrize("role", TOKENS)
def test_only_an_admin_changes_a_scenario(browser, guarded, role):
    browser.get(f"{guarded.url}/scenarios/edit")
    sign_in(browser, TOKENS[role])
    browser.field("Name").send_keys(role)
    assert browser.all("[name=save]")[0].is_enabled() == (role == "admin")
    browser.execute_script("document.querySelector('[name=save]').disabled = false")
    browser.follow("Save")
    assert ("needs the admin role" in browser.text) == (role != "admin")
    assert (role in scenarios(guarded)) == (role == "admin")
    store(guarded, "DeleteScenario", {"name": role})


def test_a_form_outlives_its_session(browser, guarded):
    browser.get(f"{guarded.url}/scenarios/edit")
    sign_in(browser, TOKENS["admin"])
    browser.field("Name").send_keys("late")
    browser.field("Description").send_keys(f"One\n{MARKUP}")
    browser.delete_all_cookies()
    browser.follow("Save")
    sign_in(browser, "not-a-known-token")
    assert "late" not in scenarios(guarded)
    sign_in(browser, TOKENS["admin"])
    assert "Saved" in browser.text
    assert scenarios(guarded)["late"]["description"] == f"One\n{MARKUP}"
    store(guarded, "DeleteScenario", {"name": "late"})


def test_of_saves_at_the_same_time_one_is_stored_and_the_others_are_refused(shop):
    def save(description):
        fields = {"name": "race", "description": description, "revision": "", "variants.0.more": "", "save": ""}
        return shop.caller.send("POST", "/scenarios/edit", urlencode(fields), FORM | {"Origin": shop.url}).status

    with ThreadPoolExecutor(4) as threads:
        statuses = dict(zip("abcd", threads.map(save, "abcd"), strict=True))
    assert sorted(statuses.values()) == [303, 400, 400, 400]
    assert statuses[scenarios(shop)["race"]["description"]] == 303
