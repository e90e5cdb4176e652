"""A baseline whose plug-ins were edited. This process has imported today's, so it is run in another."""

import os
import pickle
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from harness.card.model import Card
from harness.core.errors import InputError, UnavailableError
from harness.core.files import home
from harness.gate.sides import Answered, Identity, Live
from harness.models.chat.policy import Ledger

_MAIN = f"import {__name__} as module; module.main()"


@dataclass(kw_only=True)
class InOwnProcess(Live):
    load: Callable[[], Card]
    """Reads the card again, into the classes of the revision."""
    folder: Path
    """The revision's version of the working folder."""
    salt: str = field(default_factory=secrets.token_hex)
    """Only afterwards is it known which files the plug-in read, so no other command may use its answers or fits."""

    def identities(self, names: Sequence[str]) -> dict[str, Identity]:
        return cast(dict[str, Identity], self._there("", Live.identities, names))

    def answers(self, names: Sequence[str], ids: Collection[str]) -> dict[str, Answered]:
        return cast(dict[str, Answered], self._there(self.salt, Live.answers, names, ids))

    def _there(self, salt: str, method: Callable[..., Any], names: Sequence[str], *more: Any) -> Any:
        """Both processes spend from one budget, and hold each model to one version."""
        options, ledger = self.options, self.options.ledger
        place = sys.path, self.folder, {**options.checkout.environment, "HARNESS_HOME": str(home().resolve())}
        side = self.load, {"dataset": self.card.dataset, "restricted": self.card.restricted}, self.data
        checkout = replace(options.checkout, salt=salt)
        portable = replace(options, checkout=checkout, confirm=None, ledger=cast(Ledger, None))  # It holds a lock.
        with tempfile.TemporaryDirectory(prefix="harness-check-") as folder, self.reading():
            file = Path(folder, "job")
            file.write_bytes(pickle.dumps((place, side, portable, _account(ledger), method, (names, *more))))
            with options.checkout.watching(*names):
                if status := subprocess.run([sys.executable, "-B", "-P", "-c", _MAIN, file], stdout=2).returncode:
                    raise UnavailableError(f"The baseline's plug-in crashed (exit status {status}).")
            value, account, versions, requests, judged_by = pickle.loads(file.read_bytes())
            ledger.spent, ledger.doubtful, ledger.accepted = account
            options.versions.update(versions)
            self.requests, self.judged_by = self.requests + requests, self.judged_by | judged_by
            if isinstance(value, Exception):
                raise value
        return value


def _account(ledger: Ledger) -> tuple[float, float, float]:
    return ledger.spent, ledger.doubtful, ledger.accepted


def main() -> None:
    file = Path(sys.argv[1])
    (path, folder, environment), (load, kept, data), options, account, method, given = pickle.loads(file.read_bytes())
    sys.path[:] = [*map(str, options.checkout.python_path), *path]
    os.environ.update(environment)
    os.chdir(folder)
    options, side = replace(options, ledger=Ledger(*account)), None
    try:
        side = Live(load().model_copy(update=kept), options)
        side.data = data
        value = method(side, *given)
    except (InputError, UnavailableError) as error:
        value = error
    counts = (side.requests, side.judged_by) if side else (0, {})
    file.write_bytes(pickle.dumps((value, _account(options.ledger), options.versions, *counts)))
