"""Requests and sockets take the same way and trust the same certificates."""

import asyncio
import contextlib
import os
import ssl
import subprocess
import sys

import pytest

import kafclient
from kafclient.route import Route
from tests.client.proxies import Proxy, answering, certificate
from tests.servers import ROOT, Server


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for variable in os.environ:
        if variable.upper().endswith("_PROXY") or variable.startswith("SSL_CERT_"):
            monkeypatch.delenv(variable)


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def servers(tmp_path_factory, pem):
    with (
        Server(tmp_path_factory.mktemp("http"), api_key="secret") as plain,
        Server(
            tmp_path_factory.mktemp("https"),
            api_key="secret",
            ssl_certfile=pem[0],
            ssl_keyfile=pem[1],
        ) as secure,
    ):
        yield {"http": plain, "https": secure}


def use(url, name, **options):
    """A request and a socket from each kind of client."""

    async def awaited():
        async with (
            kafclient.AsyncClient(url, key="secret", **options) as client,
            (await client.session(name)).stream() as stream,
        ):
            return await stream.update([1], 2)

    with (
        kafclient.Client(url, key="secret", **options) as client,
        client.create(name, algorithm="lms").stream() as stream,
    ):
        stream.update([1], 2)
    assert asyncio.run(awaited()).step == 2


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_never_goes_to_a_proxy(servers, name, monkeypatch, host):
    with contextlib.closing(Proxy(port := servers["http"].port)) as proxy:
        for variable in "HTTP_PROXY", "https_proxy", "ws_proxy":
            monkeypatch.setenv(variable, proxy.url)
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
        use(f"http://{host}:{port}", name)
    assert proxy.asked == []


@pytest.mark.parametrize(
    ("scheme", "variable", "kind"),
    [
        ("http", "HTTP_PROXY", "http"),
        ("http", "http_proxy", "https"),
        ("http", "ALL_PROXY", "socks5"),
        ("https", "HTTPS_PROXY", "http"),
        ("https", "ALL_PROXY", "socks5"),
    ],
)
def test_another_host_is_reached_by_its_proxy(
    servers, pem, name, monkeypatch, scheme, variable, kind
):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem[0]))
    with contextlib.closing(Proxy(servers[scheme].port, kind == "https" and tls)) as proxy:
        monkeypatch.setenv(variable, proxy.url.replace("http", kind))
        use(f"{scheme}://kafserve.test", name)
    assert len(proxy.asked) == 4
    assert all(b"kafserve.test" in asked for asked in proxy.asked)


def test_which_proxy(monkeypatch):
    """Nothing is connected to here."""

    def proxy(url):
        return Route(url, None, 1, None).proxy

    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", ".plant.test")
    assert proxy("https://kafserve.test") == proxy("https://notlocalhost") == "http://127.0.0.1:1"
    assert proxy("http://kafserve.test") is proxy("https://a.plant.test:8") is None
    for host in "[::1]", "127.1", "127.8.8.8", "[::ffff:127.0.0.1]", "LOCALHOST.", "a.localhost":
        assert proxy(f"https://{host}:8000") is None


def test_a_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "gopher://me:hidden@127.0.0.1:1")
    with pytest.raises(kafclient.InvalidRequest, match=r"^ALL_PROXY must be [^@]*$"):
        kafclient.Client("http://kafserve.test")
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    monkeypatch.setattr("kafclient.route.find_spec", lambda _: None)
    with pytest.raises(kafclient.InvalidRequest, match=r"kafserve\[socks\]"):
        kafclient.Client("http://kafserve.test")


def test_a_socks_proxy_that_answers_nonsense_is_one_line():
    command = [sys.executable, "-m", "service", "list", "--url", "http://kafserve.test"]
    with answering(b"HTTP/1.1 400 Bad Request\r\n\r\n") as url:
        env = os.environ | {"ALL_PROXY": url.replace("http", "socks5")}
        said = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True).stderr
    assert (said[:21], said.count("\n")) == ("Error: no answer from", 1)


def test_certificates(servers, pem, name, monkeypatch):
    url = f"https://127.0.0.1:{servers['https'].port}"
    with pytest.raises(kafclient.Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        use(url, name)
    use(url, name, ssl_context=ssl.create_default_context(cafile=pem[0]))
    monkeypatch.setenv("SSL_CERT_FILE", str(pem[0]))
    use(url, f"{name}-2")


BODY = b'{"algorithms": [1]}'


def test_replies_as_gateways_send_them():
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)
    replies = [
        b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n" + chunked,
        b"HTTP/1.0 200 OK\r\n\r\n" + BODY,
        b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{",  # cut short, so asked again
        b"HTTP/1.1 200 OK\r\n" + chunked,
    ]
    with answering(*replies) as url, kafclient.Client(url) as client:
        assert [client.algorithms() for _ in range(3)] == [[1]] * 3
    with answering(b"SSH-2.0\r\n") as url, pytest.raises(kafclient.Unavailable):
        kafclient.Client(url).algorithms()
