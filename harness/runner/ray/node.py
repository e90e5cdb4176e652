"""A Ray node that listens only on loopback, in a process of its own that ends when its parent does."""

import importlib
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.core.errors import UnavailableError
from harness.core.network import switch_off_telemetry

LOOPBACK = "127.0.0.1"
ONLY_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""On any system. Without it, Ray turns 127.0.0.1 into the address by which the machine reaches the internet."""
_LONGEST_FOLDER = 16  # Ray puts sockets some 90 characters beneath it, and a socket's path may have 107.
_NODE = {
    "node_ip_address": LOOPBACK,
    "min_worker_port": 0,
    "max_worker_port": 0,
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
}
_CLUSTER = {
    "enable_metrics_collection": False,
    "prestart_worker_first_driver": False,
    # On one machine, a slow answer means that it is busy, not that a node has gone.
    "worker_register_timeout_seconds": 600,
    "agent_register_timeout_ms": 600_000,
    "health_check_failure_threshold": 60,
}


def new_token() -> dict[str, str]:
    """The machine's other users can reach loopback too, and whoever can reach a cluster can run code on it."""
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


class Node:
    def __init__(self, variables: Mapping[str, str], folder: Path, **settings: Any) -> None:
        """`settings` are Ray's, such as num_cpus. With a gcs_address it joins that cluster, and otherwise heads one."""
        self.folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**inherited, **ONLY_LOOPBACK, **variables},
            cwd=folder,
            umask=0o077,
            start_new_session=True,  # Ctrl-C is for the driver, which then ends the node in good order.
            text=True,
        )
        assert self._process.stdout
        self.pid, self.address = self._process.pid, self._process.stdout.readline().strip()
        if not self.address:
            self.close()
            raise UnavailableError("Ray could not start on this machine; its reason is above. Run without --ray.")

    def close(self) -> None:
        self._process.communicate()


def _serve(settings: dict[str, Any]) -> None:
    switch_off_telemetry()
    import ray._private.node
    from ray._private.parameter import RayParams

    class Silent(ray._private.node.Node):  # type: ignore[misc]
        def start_api_server(self, **_: Any) -> None:
            """Even with the dashboard and usage reporting off, this would call the cloud providers' metadata hosts."""

    head, usual = "gcs_address" not in settings, tempfile.gettempdir()
    with tempfile.TemporaryDirectory(prefix="ray", dir=usual if len(usual) <= _LONGEST_FOLDER else "/tmp") as private:
        # Ray opens its folder to everyone, so that is within ours. And without a port for its agent, it gives up
        # if the agent takes 15 seconds to start.
        own = {"temp_dir": f"{private}/r", "runtime_env_agent_port": _free_port()}
        try:
            node = Silent(RayParams(**_NODE, **own, **settings, _system_config=_CLUSTER if head else {}), head=head)
            print(node.gcs_address, flush=True)
            sys.stdin.read()
        finally:
            _end_processes()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def _end_processes() -> None:
    """All of this process's own session. Ray's way leaves its agent listening for another minute."""
    psutil, ours = importlib.import_module("psutil"), []  # Ray brings its own.
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == os.getpid() != process.pid:
                process.kill()
                ours.append(process)
    psutil.wait_procs(ours, timeout=2)


if __name__ == "__main__":
    _serve(json.loads(sys.argv[1]))
