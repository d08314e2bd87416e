"""Keys, the pages' security headers, the API reference and the browser example."""

import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import button, expect_charted, unlock
from tests.dashboard.sessions import create, describe, send
from tests.servers import ROOT, Server

KEY, READ_KEY = "key-that-writes", "key-that-reads"


@pytest.fixture(scope="module")
def examples():
    """The address of another origin, which serves the examples."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=ROOT / "examples")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.fixture(scope="module")
def locked(tmp_path_factory, examples):
    folder = tmp_path_factory.mktemp("locked")
    with Server(folder, api_key=KEY, read_key=READ_KEY, allowed_origins=examples) as server:
        yield server


def test_the_page_asks_for_the_key_and_keeps_it_for_the_tab(locked, name, visit):
    create(locked, name, 30)
    page = visit(f"{locked.url}/#{name}")
    addresses = []
    for event in "request", "websocket":
        page.on(event, lambda call: addresses.append(call.url))
    unlock(page, "not-the-key-€")
    expect(page.get_by_role("alert")).to_have_text("The key is wrong")
    unlock(page, KEY)
    expect_charted(page, 30)
    expect(page.locator("#link")).to_have_text("Live")
    button(page, "Keep snapshot").click()
    expect(page.locator("#snapshots")).to_contain_text("step 30")

    page.reload()
    expect_charted(page, 30)
    assert KEY not in page.content() + "".join(addresses)
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    button(page, "Forget key").click()
    expect(page.get_by_role("heading", name="This service needs a key")).to_be_visible()
    expect(page.locator("#session")).to_be_hidden()


def test_the_read_only_key_sees_all_and_is_offered_no_change(locked, name, visit):
    create(locked, name, 30)
    locked.http.put(f"/v1/sessions/{name}/snapshots/good").raise_for_status()
    page = visit(f"{locked.url}/#{name}")
    unlock(page, READ_KEY)
    expect(page.locator("#link")).to_have_text("Live")
    send(locked, name, [20])
    for _ in range(2):
        expect_charted(page, 31)
        expect(page.get_by_text("Read-only")).to_be_visible()
        offered = page.locator("#panes button:visible").filter(has_not_text=re.compile("Next|Prev"))
        expect(offered).to_have_text(["Download", "Freeze", "Download"])
        page.reload()
    with page.expect_download() as download:
        button(page, "Download: good").click()
    assert download.value.suggested_filename == f"{name}-good.json"


def test_no_change_is_offered_until_the_key_is_known_to_allow_it(locked, name, visit):
    create(locked, name, 30)
    page = visit(f"{locked.url}/#{name}")
    expect(page.get_by_role("dialog")).to_contain_text("KAFSERVE_API_KEY")
    unlock(page, READ_KEY)
    expect_charted(page, 30)
    page.route("**/v1/samples", lambda route: route.abort())
    page.reload()
    expect_charted(page, 30)
    expect(page.locator(".writes:visible")).to_have_count(0)
    page.unroute("**/v1/samples")
    expect(page.get_by_text("Read-only")).to_be_visible()


def test_a_key_of_any_characters_opens_the_socket(start_server, visit):
    server = start_server(api_key="base64/key==???>>>")
    create(server, "boiler", 30)
    page = visit(f"{server.url}/#boiler")
    unlock(page, server.key)
    expect(page.locator("#link")).to_have_text("Live")
    send(server, "boiler", [20])
    expect_charted(page, 31)


@pytest.mark.parametrize("path", ["/", "/docs", "/static/index.html", "/static/main.js"])
def test_pages_are_open_but_forbid_framing_and_foreign_code(locked, path):
    reply = httpx.get(locked.url + path)
    assert reply.status_code == 200
    policy = dict(
        rule.split(" ", 1) for rule in reply.headers["content-security-policy"].split("; ")
    )
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == policy["connect-src"] == "'self'"
    assert reply.headers["x-frame-options"] == "DENY"


@pytest.mark.parametrize("path", ["missing.js", "%2e%2e/__init__.py", "%00", "x" * 5000, "vendor"])
def test_nothing_but_the_pages_files_is_served(locked, path):
    reply = locked.http.get(f"/static/{path}")
    assert (reply.status_code, reply.json()["error"]["code"]) == (404, "not_found")


def test_the_reference_takes_the_key_and_calls_the_service(locked, name, visit):
    create(locked, name)
    page = visit(f"{locked.url}/docs")
    page.get_by_placeholder("api-token").fill(KEY)
    page.get_by_role("button", name="SET", exact=True).click()
    route = page.locator('api-request[path="/v1/sessions"]')
    with page.expect_response(re.compile("/v1/sessions")) as called:
        route.get_by_role("button", name="TRY").click()
    assert called.value.status == 200
    expect(route).to_contain_text(name)


def test_the_references_examples_work_as_the_page_fills_them_in(start_server, visit):
    page = visit(f"{start_server().url}/docs")

    def try_out(method, path, example=None, kind=None, name=None):
        route = page.locator(f'api-request[method="{method}"][path="{path}"]')
        if name:
            route.locator("input[data-pname=name]").fill(name)
        if kind:
            route.get_by_label("request body media type").select_option(kind)
        if example:
            route.get_by_label("request body examples").select_option(label=example)
        with page.expect_response(lambda reply: reply.request.method == method.upper()) as called:
            route.get_by_role("button", name="TRY").click()
        assert called.value.ok, (path, example, called.value.text())

    session = "/v1/sessions/{name}"
    try_out("put", session)
    try_out("put", session, "series", name="boiler")
    for example in "single", "columns", "array", "named":
        try_out("post", f"{session}/samples", example)
    try_out("post", f"{session}/samples", kind="application/x-ndjson")
    for path in "/v1/samples", f"{session}/predict", f"{session}/forecast":
        try_out("post", path)
    try_out("get", f"{session}/forecast")
    try_out("put", "/v1/sources/{name}")
    for path in "/v1/sources/{name}/{device}", "/api/v2/write":
        try_out("post", path)


def test_the_browser_example_learns_its_wave(locked, examples, visit):
    page = visit(f"{examples}/browser.html", may_call=[locked.url])
    page.get_by_label("Service").fill(locked.url)
    button(page, "Start").click()
    expect(page.locator("#status")).to_contain_text("this service needs a key")

    page.get_by_label("Key").fill(KEY)
    button(page, "Start").click()
    learnt = r"^Step \d{3,}: error -?0\.0\d\d, next value -?[01]\.\d+$"
    expect(page.locator("#status")).to_have_text(re.compile(learnt))
    assert describe(locked, "browser-wave")["step"] >= 100
    locked.http.delete("/v1/sessions/browser-wave").raise_for_status()
    expect(page.locator("#status")).to_contain_text("Stopped: session_replaced")
