"""What a user would otherwise write: River in memory, behind FastAPI and uvicorn."""

import pickle
import sqlite3
from collections import defaultdict
from contextlib import closing
from tempfile import TemporaryDirectory

from fastapi import FastAPI, WebSocket
from pydantic import BaseModel
from river import linear_model, preprocessing

app = FastAPI()
models = defaultdict(lambda: preprocessing.StandardScaler() | linear_model.LinearRegression())


class Sample(BaseModel):
    u: list[float]
    d: float


class Batch(BaseModel):
    u: list[list[float]]
    d: list[float]


def step(name: str, u: list[float], d: float) -> float:
    model, x = models[name], dict(enumerate(u))
    y = model.predict_one(x)
    model.learn_one(x, d)
    return y


def answer(name: str, u: list, d: float | list[float]) -> dict:
    if not isinstance(d, list):
        y = step(name, u, d)
        return {"y": y, "e": d - y}
    ys = [step(name, *sample) for sample in zip(u, d, strict=True)]
    return {"y": ys, "e": [target - y for target, y in zip(d, ys, strict=True)]}


@app.post("/v1/sessions/{name}/samples")
async def one(name: str, sample: Sample) -> dict:
    return answer(name, sample.u, sample.d)


@app.post("/v1/sessions/{name}/batch")
async def many(name: str, batch: Batch) -> dict:
    return answer(name, batch.u, batch.d)


@app.post("/v1/samples")
async def gateway(samples: dict[str, Sample]) -> dict:
    return {name: answer(name, sample.u, sample.d) for name, sample in samples.items()}


@app.websocket("/v1/sessions/{name}/stream")
async def stream(name: str, socket: WebSocket) -> None:
    await socket.accept()
    async for message in socket.iter_json():
        await socket.send_json(answer(name, message["u"], message["d"]))


@app.websocket("/v1/sessions/{name}/committing")
async def committing(name: str, socket: WebSocket) -> None:
    """With our promise: the model is on disk before each reply."""
    await socket.accept()
    with TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/models.db")) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE models (name TEXT PRIMARY KEY, model BLOB)"
        )
        async for message in socket.iter_json():
            reply = answer(name, message["u"], message["d"])
            with db:
                db.execute("REPLACE INTO models VALUES (?, ?)", (name, pickle.dumps(models[name])))
            await socket.send_json(reply)
