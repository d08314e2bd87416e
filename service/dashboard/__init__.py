"""The static pages: the dashboard at `/` and the API reference at `/docs`."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_OWN_FILES_ONLY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# The browser itself then refuses to turn any string into markup.
_POLICY = f"{_OWN_FILES_ONLY}; require-trusted-types-for 'script'"
# The reference viewer renders templates with style attributes. It shows no stored text.
_REFERENCE_POLICY = f"{_OWN_FILES_ONLY}; style-src-attr 'unsafe-inline'"
_PAGES = {"/": "index.html", "/docs": "reference.html"}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(
            {
                "content-security-policy": _REFERENCE_POLICY
                if path == _PAGES["/docs"]
                else _POLICY,
                "x-frame-options": "DENY",
                "x-content-type-options": "nosniff",
                "referrer-policy": "same-origin",
                "cache-control": "no-cache",  # so that an upgrade never mixes old and new scripts
            }
        )
        return response


def add_pages(app: FastAPI) -> None:
    """Serve the pages from `app`."""
    files = _Files(directory=Path(__file__).with_name("static"))

    async def page(request: Request) -> Response:
        return await files.get_response(_PAGES[request.scope["path"]], request.scope)

    for path in _PAGES:
        app.add_route(path, page, include_in_schema=False)
    app.mount("/static", files)
