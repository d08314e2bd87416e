"""The static pages: the dashboard at `/` and the API reference at `/docs`."""

from fastapi import FastAPI


def add_pages(app: FastAPI) -> None:
    """Serve the pages from `app`."""
