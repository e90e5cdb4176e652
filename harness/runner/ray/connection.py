"""Joins a Ray cluster, or starts a local one, once for the whole process."""

import atexit
import socket
from contextlib import ExitStack, chdir, closing, suppress
from typing import Any
from urllib.parse import urlsplit

from harness.core.errors import InputError, UnavailableError
from harness.core.files import home
from harness.core.network import is_loopback, switch_off_telemetry
from harness.runner.ray.node import Node, new_token
from harness.runner.ray.worker import clear_leftovers, environment

LOCAL, AUTO = "local", "auto"
_joined: dict[str, ExitStack] = {}
"""The one cluster that we joined, if any, by its address, with the steps that leave it."""


def host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.hostname and parts.port and parts.scheme in ("", "ray") and "@" not in parts.netloc:
            return parts.hostname, parts.port
    raise InputError("--ray takes the head node's address as HOST:PORT, `auto`, or nothing for a local cluster.")


def connect(address: str) -> Any:
    """The `ray` module, connected. A check or a suite runs many executions, so the cluster is kept until exit."""
    if address not in _joined:
        disconnect()
    switch_off_telemetry()
    import ray

    if not ray.is_initialized():  # By us, or by the program that called us.
        disconnect()
        with ExitStack() as undoing:
            _join(address, undoing)
            _joined[address] = undoing.pop_all()
        atexit.register(disconnect)  # After Ray's own, so that it runs first.
    return ray


def disconnect() -> None:
    if _joined:
        _joined.popitem()[1].close()


def _join(address: str, undoing: ExitStack) -> None:
    import ray

    try:
        if address == LOCAL:
            undoing.enter_context(environment(token := new_token()))
            undoing.callback(clear_leftovers, folder := home("work").resolve())
            own = Node(token | {"HARNESS_HOME": str(home().resolve())}, folder)
            address = undoing.enter_context(closing(own)).address
        elif address != AUTO:
            socket.create_connection(host_and_port(address), timeout=10).close()  # Ray would keep trying for minutes.
        _use_settings(loopback=address != AUTO and is_loopback(host_and_port(address)[0]))
        undoing.callback(ray.shutdown)
        with chdir(home("work")):  # Workers import from the folder that Ray was joined in, and a card's is not code.
            ray.init(address, log_to_driver=False, logging_level="ERROR")
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        reason = " ".join(str(error).split())
        remedy = "This machine must be one of its nodes, with the same Ray and Python."
        raise UnavailableError(f"Could not join the Ray cluster at {address} ({reason}). {remedy}") from None


def _use_settings(loopback: bool) -> None:
    """Ray reads these from the environment only once, which may have been before they were set."""
    from ray._private import ray_constants, worker
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    ray_constants.ENABLE_RAY_CLUSTER = not loopback  # As ONLY_LOOPBACK does for a node.
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
    worker._worker_logs_enabled = False  # Or news of a lost worker would go to standard output, amid --json.
