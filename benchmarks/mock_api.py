"""What the API benchmarks share: a loopback server in a process of its own, a card, and a timer for a command."""

import asyncio
import csv
import json
import math
import multiprocessing
import os
import random
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

_WORDS = ("patients", "trial", "outcome", "treatment", "cohort", "dose", "placebo", "weeks", "were", "of", "the", "in")


class Limit(NamedTuple):
    """`size` requests in each `period` seconds, from a bucket that refills steadily or from a window that resets."""

    size: int
    period: float
    steady: bool
    headers: bool


def _answer(body, text):
    """A label by one word of the text; or for several questions, made-up answers that follow the reply's schema."""

    def fill(schema):
        if "properties" in schema:
            return {name: fill(part) for name, part in schema["properties"].items()}
        if schema.get("type") == "string" and "enum" not in schema:
            return " ".join(text.split()[-40:-25])  # A quotation.
        choices = schema.get("enum", [True, False])
        return choices[len(text) % len(choices)]

    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return fill(schema) if schema and "label" not in schema["properties"] else {"label": "randomly" in text}


def _serve(listener, counts, limit, delay, padding):
    level, then = limit.size if limit else 0, None

    def admit():
        nonlocal level, then
        now, rate = time.monotonic(), limit.size / limit.period
        then = then or now
        if limit.steady:
            level, then = min(limit.size, level + (now - then) * rate), now
        elif now - then >= limit.period:
            level, then = limit.size, now - (now - then) % limit.period
        level -= (admitted := level >= 1)
        reset = (limit.size - level) / rate if limit.steady else then + limit.period - now
        told = {"limit": limit.size, "remaining": int(level), "reset": f"{reset:.3f}s"}
        headers = {f"x-ratelimit-{name}-requests": str(value) for name, value in told.items() if limit.headers}
        return admitted, headers | ({} if admitted else {"retry-after": str(1 if limit.steady else math.ceil(reset))})

    async def complete(request):
        body = await request.json()
        text = body["messages"][-1]["content"]
        admitted, headers = admit() if limit else (True, {})
        counts[not admitted] += "Study" in text  # Not the request that tells which model is served.
        if not admitted:
            return web.json_response({"error": {"code": "rate_limit_exceeded"}}, status=429, headers=headers)
        counts[2], counts[3] = counts[2] or time.monotonic(), time.monotonic()
        await asyncio.sleep(delay)
        message = {"role": "assistant", "content": json.dumps(_answer(body, text)) + " " * padding}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        usage = {"prompt_tokens": len(text) // 4, "completion_tokens": 5}
        return web.json_response({"model": "mock-1", "choices": [choice], "usage": usage}, headers=headers)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)


@contextmanager
def server(limit=None, delay=0.0, padding=0):
    """Gives its address, and its counts: answers, 429s, and the times of the first and last answer."""
    counts = multiprocessing.RawArray("d", 4)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = multiprocessing.Process(target=_serve, args=(listener, counts, limit, delay, padding), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1", counts
        finally:
            process.kill()


def write_card(folder, items):
    """Made-up abstracts of about 1,400 characters, a tenth of which the server gets wrong."""
    dice = random.Random(0)
    with (folder / "test.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "text", "design"])
        for at in range(items):
            says, wrong = at % 3 == 0, at % 10 == 0
            text = f"Study {at}: {'randomly assigned' if says else 'followed'} {' '.join(dice.choices(_WORDS, k=220))}."
            rows.writerow([f"d{at}", text, "rct" if says != wrong else "other"])
    dataset = {"splits": {"test": "test.csv"}, "id": "id", "text": "text", "label": "design", "positive": ["rct"]}
    card = {"dataset": dataset, "systems": {"llm": {"kind": "llm", "model": "mock/small"}}, "metrics": ["accuracy"]}
    (folder / "card.yaml").write_text(json.dumps(card))


class Timing(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def timed(command, folder, **variables):
    """Of the whole process, from its start to its exit."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | variables
    watched = [sys.executable, "-S", Path(__file__).with_name("stopwatch.py"), *command]
    done = subprocess.run(watched, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return Timing(*json.loads(done.stdout))


def run_card(folder, address, home="home", concurrency=64, provider="mock"):
    """The timing and the accuracy. Whichever provider is named, its address is the loopback server's."""
    command = [sys.executable, "-m", "harness", "run", "card.yaml", "--out", "out", "--concurrency", str(concurrency)]
    variables = {"HARNESS_HOME": str(folder / home), f"{provider.upper()}_BASE_URL": address}
    timing = timed([*command, "--model", f"{provider}/small"], folder, **variables)
    result = json.loads((folder / "out/result.json").read_bytes())
    return timing, result["systems"]["llm"]["metrics"]["accuracy"]["value"]
