"""A short tour in Firefox, and one through nginx with TLS to replicas on PostgreSQL."""

import shutil
import subprocess

from playwright.sync_api import expect

from tests.cluster.fixtures import require
from tests.cluster.parts import KEY, NGINX, Nginx
from tests.dashboard.pages import answer, button, drag, expect_charted, height_of, legend, unlock
from tests.dashboard.sessions import WATCHED, create, run, send, wave

_NO_CALLS_HOME = {
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,  # the test needs no name, and Firefox's services all do
    "network.trr.mode": 5,
}


def take_the_tour(page, server):
    unlock(page, KEY)
    button(page, "Create a session").click()
    page.locator("[name=session]").fill("boiler")
    page.get_by_text("Algorithm and parameters").click()
    page.locator("[name=lags]").fill("4")
    page.locator("[name=algorithm]").select_option("rls")
    answer(page, "Create")
    expect(page.get_by_text("Waiting for samples")).to_be_visible()

    send(server, "boiler", wave(300))
    expect_charted(page, 300)
    expect(page.locator("#link")).to_have_text("Live")
    expect(legend(page, "Forecast")).to_be_visible()
    assert height_of(page, "accent") > 150
    drag(page, 0.2, 0.4)
    expect(page.locator("#link")).to_have_text("Frozen")
    button(page, "Resume").click()

    page.locator("#tag").fill("good")
    button(page, "Keep snapshot").click()
    expect(page.locator("#snapshots")).to_contain_text("step 300")
    send(server, "boiler", wave(20, 300))
    expect_charted(page, 320)
    button(page, "Roll back: good").click()
    answer(page, "Roll back")
    expect(page.get_by_text("Waiting for samples")).to_be_visible()

    create(server, "pump", **WATCHED)
    run(server, "pump", 400)
    run(server, "pump", 100, offset=3)
    page.locator("#views .overview").click()
    page.locator("#active-alarms a").click()
    expect(page.locator(".shade.alarmed")).to_have_text("departure")
    button(page.locator("#session"), "Accept as normal: pump").click()
    answer(page, "Accept")
    expect(page.locator("#own-past-alarms")).to_contain_text("departure")


def test_in_firefox(driver, start_server):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    require(path, "firefox on PATH")
    server, faults = start_server(api_key=KEY), []
    # This channel speaks WebDriver BiDi, and so drives an unpatched Firefox.
    options = {"channel": "moz-firefox", "firefox_user_prefs": _NO_CALLS_HOME}
    with driver.firefox.launch(executable_path=path, **options) as firefox:
        page = firefox.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.goto(server.url)
        take_the_tour(page, server)
    assert faults == []


def test_through_nginx_with_tls_on_postgres(start_server, database, visit):
    require(NGINX and shutil.which("openssl"), "nginx and openssl")
    # The page reads from one replica what is written to the other.
    near, far = (start_server(database=database, api_key=KEY) for _ in range(2))
    listen = "listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;"
    proxy = Nginx([near.port], listen)
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    )
    subprocess.run(request.split(), check=True, capture_output=True, **proxy.options)
    with proxy:
        page = visit(proxy.url.replace("http", "https"), ignore_https_errors=True)
        take_the_tour(page, far)
        near.kill()
        expect(page.locator("#banner")).to_contain_text("cannot get at its sessions")
        page.close()
