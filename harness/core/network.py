"""Where text may go, and whether anything may be downloaded."""

import os
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address

from harness.core.errors import UnavailableError


def is_offline(asked: bool) -> bool:
    """HARNESS_OFFLINE=1 switches the network off for every run, whatever its options."""
    return asked or os.environ.get("HARNESS_OFFLINE", "") not in ("", "0")


def require_network(needed: str, offline: bool) -> None:
    """Call before any download."""
    if is_offline(offline):
        raise UnavailableError(f"{needed} is not on this machine, and the run is offline. Run once without --offline.")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def approved_hosts(approve: Iterable[str]) -> set[str]:
    """Those that may have a restricted card's text, in lower case. `approve` is what --approve gave."""
    listed = [*([approve] if isinstance(approve, str) else approve), os.environ.get("HARNESS_APPROVED_HOSTS", "")]
    return {host.strip().lower() for entry in listed for host in entry.split(",")}


def switch_off_telemetry() -> None:
    """Libraries report usage, and fetch code to run, unless they are told not to before they are imported."""
    os.environ.update(DO_NOT_TRACK="1", RAY_USAGE_STATS_ENABLED="0")
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0", DISABLE_SAFETENSORS_CONVERSION="1")
    os.environ.update(USE_HUB_KERNELS="0")  # On a GPU, transformers would download unpinned kernels at every eval().
