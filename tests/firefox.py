"""Drives the installed Firefox over WebDriver BiDi, with the few Playwright methods that tests use.

Playwright itself works only with its own build of Firefox.
"""

import base64
import contextlib
import json
import os
import subprocess
from pathlib import Path

from websockets.sync.client import connect

OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
KEYS = {"Enter": "\ue007", "Escape": "\ue00c", "ArrowLeft": "\ue012"}


@contextlib.contextmanager
def launch(program, profile):
    """Yields a tab of a headless Firefox with a new profile and no background networking."""
    preferences = (f'user_pref("{name}", {json.dumps(x)});\n' for name, x in OFFLINE.items())
    (profile / "user.js").write_text("".join(preferences))
    words = [program, "--headless", "--no-remote", "--profile", profile]
    # Without this, a release build ignores `services.settings.server`.
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with subprocess.Popen(
        [*words, "--remote-debugging-port=0"], stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            address = next(line for line in process.stderr if "ws://" in line).split()[-1]
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


class Tab:
    def __init__(self, socket):
        self.socket, self.keyboard = socket, self
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv(timeout=60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self.send("browsingContext.setViewport", context=self.context, viewport=size)

    def evaluate(self, expression):
        result = self.send(
            "script.evaluate",
            expression=f"Promise.resolve({expression}).then((x) => JSON.stringify(x ?? null))",
            target={"context": self.context},
            awaitPromise=True,
        )
        assert result["type"] == "success", result
        return json.loads(result["result"]["value"])

    def press(self, key):
        steps = [{"type": step, "value": KEYS.get(key, key)} for step in ("keyDown", "keyUp")]
        actions = [{"type": "key", "id": "keyboard", "actions": steps}]
        self.send("input.performActions", context=self.context, actions=actions)

    def screenshot(self, path):
        image = self.send("browsingContext.captureScreenshot", context=self.context)["data"]
        Path(path).write_bytes(base64.b64decode(image))
