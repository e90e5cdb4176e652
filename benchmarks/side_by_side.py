"""What the benchmarks of local models share: real abstracts, a stopwatch, and the device's arithmetic limit.

They run in the peers' environment, which sees the project's own packages, so both sides use the same torch.
"""

import argparse
import random
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from functools import cached_property

import torch

import harness
from benchmarks.table import Headline, headline, print_table
from harness.core.cache import Cache
from harness.models import kernels
from harness.models.device import pick_device
from harness.models.weights import find_weights


def options(description, **defaults):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    for name, value in (defaults | {"threads": torch.get_num_threads(), "device": "auto"}).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(value), default=value, help=" ")
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    with closing(Cache()) as cache:
        given.device, given.weights = pick_device(given.device), find_weights(given.model, None, cache)
    return given


def abstracts(split, count):
    """A fixed random sample of StudyTypeTeller's."""
    data = harness.load("study-type").data(["tfidf"])
    found = data.test if split == "test" else getattr(data.partitions[0], split)
    return random.Random(0).sample(list(found), min(count, len(found)))


def in_rounds(items, rounds):
    return [items[at * len(items) // rounds : (at + 1) * len(items) // rounds] for at in range(rounds)]


def encoder_work(config, lengths):
    """The floating-point operations in the matrix products of a pass with no padding and no last layer."""
    width, layers = config.hidden_size, config.num_hidden_layers - 1
    inner = getattr(config, "intermediate_size", None) or config.hidden_dim
    return layers * sum(n * (8 * width**2 + 4 * width * inner + 4 * n * width) for n in lengths)


class Stopwatch:
    """On one CPU thread it counts CPU time, which other work on the machine hardly changes; otherwise, the clock's."""

    def __init__(self, given):
        self._device, self.rounds = given.device, defaultdict(list)
        where = f"{given.threads} thread{'s' if given.threads > 1 else ''}"
        self.setting = f"{given.device.precision}, {where if given.device.name == 'cpu' else given.device.name}"
        self._by_cpu = given.threads == 1 and given.device.name == "cpu"

    def _now(self):
        if self._device.name != "cpu":
            torch.accelerator.synchronize()
        return time.process_time() if self._by_cpu else time.perf_counter()

    @contextmanager
    def timing(self, who):
        """Times one round of a contender."""
        started = self._now()
        yield
        self.rounds[who].append(self._now() - started)

    @property
    def seconds(self):
        """Each contender's, over all rounds."""
        return {who: sum(each) for who, each in self.rounds.items()}

    @cached_property
    def product_rate(self):
        """Operations a second in a plain matrix product, at the best of several tries with torch's two libraries."""
        size = 1024 if self._device.name == "cpu" else 8192
        dtype = torch.bfloat16 if self._device.precision == "bf16" else torch.float32
        left, right = torch.randn(2, size, size, dtype=dtype, device=self._device.name)
        times = []
        for multiply in [torch.mm, kernels.product if kernels.has_onednn(left) else torch.mm] * 15:
            started = self._now()
            multiply(left, right)
            times.append(self._now() - started)
        return 2 * size**3 / min(times)

    def beside(self, work, peer, target=None, operations=None):
        """The harness's total time beside this peer's, with the ratio in each round."""
        ours, theirs = self.seconds["harness"], self.seconds[peer]
        limit = operations and theirs * self.product_rate / operations
        rounds = [other / own for own, other in zip(self.rounds["harness"], self.rounds[peer], strict=True)]
        cells = f"{work} ({self.setting})", f"{ours:.3g} s", f"{peer}, {theirs:.3g} s"
        return Headline(*cells, theirs / ours, target, limit, rounds=rounds)

    def against(self, *fields, **named):
        """Makes a headline of `beside`."""
        headline(*self.beside(*fields, **named))

    def report(self, items, operations, **columns):
        """`operations` is what the harness has to compute. Each of `columns` has a value for each contender."""
        rate, ours = self.product_rate, self.seconds["harness"]
        rows = [
            [who, f"{took:.1f} s", f"{items / took:.3g}", f"{took / ours:.2f}×"]
            + [values.get(who, "") for values in columns.values()]
            for who, took in (self.seconds | {"arithmetic limit": operations / rate}).items()
        ]
        headings = ["", "CPU time" if self._by_cpu else "Time", "Items a second", "The harness's speed over this"]
        print_table(headings + [name.replace("_", " ") for name in columns], *rows)
        print(
            f"\n{self.setting}. The limit is "
            f"{operations / 1e9:,.0f} GFLOP at the {rate / 1e9:,.0f} GFLOP/s of a plain matrix product."
        )
