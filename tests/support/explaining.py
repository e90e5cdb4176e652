"""A scripted LLM explainer, for `server.answer`."""

import json
import re

from tests.support.server import completion, prompt_of, tool_calls

TOOL = "mask_and_predict"


def step_of(body):
    """Which step of the conversation a request is."""
    last = body["messages"][-1]["content"]
    cues = {"rate": "these indices", "revise": "Revise", "round": "Round ", "singles": "each token alone"}
    return next((step for step, cue in cues.items() if cue in last), "define")


def size_of(body):
    return int(re.search(r"has (\d+) tokens", prompt_of(body))[1])


def asked_for(body):
    return [int(at) for at in re.search(r"these indices: ([\d, ]+)", body["messages"][-1]["content"])[1].split(",")]


def masks(body, lists):
    return tool_calls(TOOL, {"masks": lists}) if "tools" in body else completion(json.dumps({"masks": lists}))


def rated(pairs):
    return json.dumps({"importances": [{"index": index, "importance": value} for index, value in pairs]})


def occluder(body):
    """Follows the protocol, and rates each token by the fall in probability that it was shown for masking it alone."""
    step, size, prompt = step_of(body), size_of(body), prompt_of(body)
    if step == "singles":
        return masks(body, [[at] for at in range(size)])
    if step == "round":
        gap = int(re.search(r"Round (\d+)", body["messages"][-1]["content"])[1])
        return masks(body, [[at, at + gap] for at in range(min(3, size - gap))])
    if step != "rate":
        return json.dumps({"definition": f"The fall in probability ({step})."})
    whole = float(re.search(r" p ([\d.]+)", prompt)[1])
    alone = {int(at): float(p) for at, p in re.findall(r"^\[(\d+)\] .* p ([\d.]+)$", prompt, re.M)}
    return rated((at, round(whole - alone[at], 4)) for at in asked_for(body))
