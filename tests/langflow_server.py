"""A real `citewell serve` in a process of its own."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, suppress

import httpx
import psutil

from citewell.langflow.importing import shipped_flows

MAIN = "planner-reranker-citations"


def free_port():
    """Below the range that the system hands out, since a server may take half a minute to claim it."""
    while True:
        port = secrets.choice(range(20_000, 30_000))
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class LangFlowServer:
    def __init__(self, home, environment, *arguments):
        port, self._clients = free_port(), ExitStack()
        self.home, self.url, self.log = home, f"http://127.0.0.1:{port}", home / "serve.log"
        command = [sys.executable, "-m", "citewell", "serve", "--port", str(port), *arguments]
        environment = {**os.environ, "CITEWELL_HOME": str(home), **environment}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
        try:
            self._wait_until_healthy()
        except BaseException:
            self.close()
            raise
        self.credentials = json.loads((home / "credentials.json").read_text())
        self.key = self.credentials["api_key"]
        self.client = self.client_for(self.key)

    def _wait_until_healthy(self):
        deadline = time.monotonic() + 360
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                # Loading the certificates for each try would take much of a processor.
                if httpx.get(f"{self.url}/v1/health", verify=False).status_code == 200:
                    return
            except httpx.TransportError:
                pass
            time.sleep(0.2)
        raise RuntimeError(f"citewell serve did not come up:\n{self.log.read_text()[-4000:]}")

    def client_for(self, key):
        client = httpx.Client(base_url=self.url, headers={"x-api-key": key}, timeout=120)
        self._clients.callback(client.close)
        return client

    def post_run(self, flow, question, **more):
        """A question that is not text is sent as JSON."""
        text = question if isinstance(question, str) else json.dumps(question)
        body = {"input_value": text, "input_type": "chat", "output_type": "chat", **more}
        return self.client.post(f"/api/v1/run/{flow}", json=body)

    def run(self, flow, question, **more):
        """The message that the flow gives."""
        response = self.post_run(flow, question, **more)
        assert response.status_code == 200, response.text
        return response.json()["outputs"][0]["outputs"][0]["results"]["message"]

    def save(self, flow):
        """Save a flow under a new name, and return its endpoint name."""
        name = f"copy-{uuid.uuid4().hex[:8]}"
        body = {"name": name, "endpoint_name": name, "data": flow["data"]}
        self.client.post("/api/v1/flows/", json=body).raise_for_status()
        return name

    def login(self, username, password):
        form = {"username": username, "password": password}
        token = httpx.post(f"{self.url}/api/v1/login", data=form, timeout=60).json()["access_token"]
        return httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {token}"}, timeout=60)

    def new_user_key(self):
        account = {"username": f"user-{uuid.uuid4().hex[:8]}", "password": uuid.uuid4().hex}
        with self.login(self.credentials["username"], self.credentials["password"]) as admin:
            user = admin.post("/api/v1/users/", json=account).raise_for_status().json()
            admin.patch(f"/api/v1/users/{user['id']}", json={"is_active": True}).raise_for_status()
        with self.login(**account) as client:
            return client.post("/api/v1/api_key/", json={"name": "test"}).json()["api_key"]

    def close(self):
        """Killed, since workers that have lost their Redis take long to stop."""
        self._clients.close()
        if self.process.poll() is None:
            server = psutil.Process(self.process.pid)
            for process in [server, *server.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()


def shipped(endpoint=MAIN):
    return next(flow for flow in shipped_flows() if flow["endpoint_name"] == endpoint)


def node_of(flow, class_name):
    return next(node for node in flow["data"]["nodes"] if node["id"] == f"{class_name}-citewell")


def set_field(flow, class_name, field, value):
    node_of(flow, class_name)["data"]["node"]["template"][field]["value"] = value
