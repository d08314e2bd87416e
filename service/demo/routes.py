"""`GET /v1/demo`: which sessions are the demo's, and what they stand for."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from service.api.dependencies import TheHub
from service.demo.sensors import SENSORS
from service.demo.store import DemoStore

demo = APIRouter(prefix="/v1", tags=["service"])


class Demo(BaseModel):
    streams: dict[str, str] = Field(description="What each stream is, by its session's name.")


@demo.get("/demo")
def describe_demo(hub: TheHub) -> Demo:
    """The generated streams of `kafserve start --demo`. Their sessions are not stored."""
    store = hub.store
    names = filter(store.is_demo, SENSORS) if isinstance(store, DemoStore) else ()
    return Demo(streams={name: SENSORS[name].about for name in names})
