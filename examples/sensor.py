"""A sensor that posts each reading over HTTP, with nothing but the standard library.

Every message names the step it follows. Sending it again after a failure is therefore safe: if it
had arrived, the service repeats its reply and learns nothing twice.

    python examples/sensor.py [URL] [READINGS]
"""

import json
import math
import os
import random
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any

ATTEMPTS = 60


def call(method: str, url: str, body: dict[str, Any]) -> Any:
    key = os.environ.get("KAFSERVE_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers, method=method)
    for _ in range(ATTEMPTS):
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            problem = error.read().decode()
            if error.code < 500 or "session_damaged" in problem:
                sys.exit(f"refused: {problem}")
        except (OSError, HTTPException) as error:
            problem = str(error)
        print(f"trying again: {problem}", file=sys.stderr)
        time.sleep(1)
    sys.exit("the service is still away")


def temperatures(count: int) -> Iterator[float]:
    noise = random.Random(1)
    for tick in range(count):
        yield round(60 + 5 * math.sin(tick / 8) + noise.gauss(0, 0.05), 2)


def main(url: str = "http://127.0.0.1:8000", readings: str = "200") -> None:
    session = f"{url}/v1/sessions/boiler"
    step = call("PUT", session, {"lags": 8})["step"]
    for reading in temperatures(int(readings)):
        reply = call("POST", f"{session}/samples", {"d": reading, "after": step})
        step = reply["step"]
        print(f"step {step}: read {reading:.2f}, expected {reply['y']:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
