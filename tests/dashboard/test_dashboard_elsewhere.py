"""A short tour in Firefox: straight to a service, and through nginx with TLS on PostgreSQL."""

import shutil
import subprocess

import pytest

from tests.cluster.fixtures import require
from tests.cluster.parts import KEY, NGINX, Nginx
from tests.dashboard.firefox import FIREFOX, firefox_tab
from tests.dashboard.sessions import WATCHED, create, run, send, wave


@pytest.fixture
def tab(tmp_path):
    require(FIREFOX, "Firefox on PATH")
    with firefox_tab(tmp_path / "profile") as opened:
        yield opened
        assert opened.faults == []


def take_the_tour(tab, server):
    tab.type("[name=key]", KEY)
    tab.click("button", "Unlock")
    tab.click("button", "Create a session")
    tab.type("[name=session]", "boiler")
    tab.click("dialog button", "Create")
    tab.see("#waiting")

    send(server, "boiler", wave(300))
    tab.see(".legend dd", "300 at ")
    tab.see("#link", "Live")
    tab.see(".legend dd", "50 steps, 90% band")
    tab.click("#prediction-chart .u-over", drag=100)
    tab.see("#link", "Frozen")
    tab.click("button", "Resume")

    tab.click("button", "Keep snapshot")
    tab.see("#snapshots", "step 300")
    send(server, "boiler", wave(20, 300))
    tab.see(".legend dd", "320 at ")
    tab.click("#snapshots button", "Roll back")
    tab.click("#confirm")
    tab.see("#waiting")

    create(server, "pump", **WATCHED)
    run(server, "pump", 400)
    run(server, "pump", 100, offset=3)
    tab.click("#views a", "Alarms")
    tab.click("#active-alarms b", "pump")
    tab.see(".shade.alarmed", "departure")
    tab.click("#session button", "Accept as normal")
    tab.click("#confirm")
    tab.see("#own-past-alarms", "departure")


def test_in_firefox(start_server, tab):
    server = start_server(api_key=KEY)
    tab.goto(server.url)
    take_the_tour(tab, server)


def test_through_nginx_with_tls_on_postgres(start_server, database, tab):
    require(NGINX and shutil.which("openssl"), "nginx and openssl")
    # The page reads from one replica what is written to the other.
    near, far = (start_server(database=database, api_key=KEY) for _ in range(2))
    listen = "listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;"
    proxy = Nginx([near.port], listen)
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True, **proxy.options)
    with proxy:
        tab.goto(proxy.url.replace("http", "https"))
        take_the_tour(tab, far)
        near.kill()
        tab.see("#banner", "cannot get at its sessions")
