"""The recipes of docs/devices.md."""

import json
import re
import subprocess

from tests.servers import ROOT
from tests.sources.support import eventually, history


def test_the_shell_recipes(start_server, broker):
    server = start_server(mqtt=broker.url)
    server.wait_for_log("INFO listening to the MQTT broker")
    page = (ROOT / "docs/devices.md").read_text().replace(":8000", f":{server.port}")
    for code in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        subprocess.check_output(["sh", "-ec", code.replace("curl ", "curl -s --fail ")])
    assert history(server.http, "room.kitchen.temp") == [21.5]

    heard = broker.listen("kafserve/plug.dryer.ENERGY.Power")
    energy = {"TotalStartTime": "2026-01-01T09:00:00", "Total": 3.2, "Power": 41, "Voltage": 230}
    broker.publish(
        ("tele/dryer/SENSOR", json.dumps({"Time": "2026-05-20T10:00:00", "ENERGY": energy})),
        ("zigbee2mqtt/Living room", json.dumps({"temperature": 20.1, "linkquality": 90})),
    )
    assert json.loads(heard.get(timeout=120)[1])["alarm"] is False
    assert history(server.http, "plug.dryer.ENERGY.Power", "t") == [1779264000]
    eventually(lambda: history(server.http, "zigbee.Living_room.temperature"), [20.1])
