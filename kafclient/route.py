"""The one rule, for requests and sockets alike, on which proxy to use and whom to trust."""

import contextlib
import ipaddress
import os
import re
import socket
import ssl
from importlib.util import find_spec
from urllib.parse import urlsplit

from kafclient.errors import invalid


class Route:
    def __init__(
        self, url: str, key: str | None, timeout: float, ssl_context: ssl.SSLContext | None
    ) -> None:
        self.url, self.timeout = url.rstrip("/"), timeout
        self.connect_timeout = min(timeout, 5.0)
        try:
            parts = urlsplit(self.url)
            self.is_secure = parts.scheme == "https"
            self.host = (parts.hostname or "").encode("idna").decode()
            self.port = parts.port or (443 if self.is_secure else 80)
            if not (self.host and re.fullmatch(r"https?://[^\x00- ?#]+", url)):
                raise ValueError
        except ValueError:
            problem = f"{url!r} is not a URL such as http://127.0.0.1:8000"
            raise invalid(problem, "invalid_url") from None
        if key and not (key.isascii() and key.isprintable()):
            raise invalid("the key must be printable ASCII", "invalid_key")
        self.headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self.proxy = None if _is_loopback(self.host) else _proxy(parts.scheme, self.host, self.port)
        self.is_plain = not (self.proxy or parts.username) and url.isascii()
        # Loading the root certificates is slow, and plain HTTP has no use for them.
        has_secure_proxy = bool(self.proxy and self.proxy.startswith("https:"))
        trusted = (ssl_context or _roots()) if self.is_secure or has_secure_proxy else None
        self.tls = trusted if self.is_secure else None
        self.proxy_tls = trusted if has_secure_proxy else None


def _is_loopback(host: str) -> bool:
    if f".{host.removesuffix('.')}".endswith(".localhost"):
        return True
    with contextlib.suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # also short forms, such as 127.1
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _proxy(scheme: str, host: str, port: int) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    named = scheme if scheme in proxies else "all"
    if named not in proxies or proxy_bypass(f"{host}:{port}"):
        return None
    kind, _, address = proxies[named].rpartition("://")
    # The proxy looks up the service's name, whichever way SOCKS is spelt.
    kind = {"": "http", "socks5": "socks5h"}.get(kind.lower(), kind.lower())
    proxy, variable = f"{kind}://{address.rstrip('/')}", f"{named.upper()}_PROXY"
    try:
        if kind not in ("http", "https", "socks5h") or re.search(r"[/?#\s]", address.rstrip("/")):
            raise ValueError
        if not urlsplit(proxy).hostname or urlsplit(proxy).port == 0:
            raise ValueError
    except ValueError:  # its value may hold a password, so it is not shown
        problem = f"{variable} must be an http://, https:// or socks5:// address"
        raise invalid(problem, "invalid_proxy") from None
    if kind == "socks5h" and not (find_spec("socksio") and find_spec("python_socks")):
        problem = f"{variable} names a SOCKS proxy, which needs: pip install 'kafserve[socks]'"
        raise invalid(problem, "invalid_proxy")
    return f"{proxy}:1080" if kind == "socks5h" and not urlsplit(proxy).port else proxy


def _roots() -> ssl.SSLContext:
    """The system's authorities and Mozilla's, unless OpenSSL's variables name others."""
    context = ssl.create_default_context()
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        import certifi

        context.load_verify_locations(certifi.where())
    return context
