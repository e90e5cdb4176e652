"""Times a local LLM beside lm-eval's `hf` back end: PEERS -m benchmarks.local_llm

The short instruction is one question. The long one also defines 14 kinds of study and shows some examples. Both sides
score "true" against "false" after the same tokens, at the same precision, with the model already loaded, and take turns
on each round of abstracts. lm-eval needs one forward pass an item. Our first round includes the instruction.
"""

import asyncio
import json
from contextlib import closing

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

import harness
from benchmarks.side_by_side import Stopwatch, abstracts, in_rounds, options
from harness.core.cache import Cache
from harness.core.files import digest
from harness.models.chat.local import LocalTransport
from harness.models.chat.messages import Reply, Request
from harness.models.runtime import Runtime

SCHEMA = {"type": "object", "properties": {"label": {"type": "boolean"}}, "required": ["label"]}


def instructions(given):
    """The long one and the short one, each with its target."""
    question = f'{harness.load("rct-detection").question} Reply in JSON, with a true or false "label".'
    kinds = "\n".join(f"- {name}: {meaning}" for name, meaning in harness.load("study-type").definitions.items())
    long = f"The kinds of study are:\n{kinds}\n\n{question}"
    for example in abstracts("train", given.examples):
        long += f"\n\n{example.item.text}\n{json.dumps({'label': example.gold.startswith('Human-RCT')})}"
    return [(long, 4), (question, 2)]


async def ours(transport, asked):
    replies = [transport.send(Request("", messages, SCHEMA), digest(messages)) for messages in asked]
    return [dict(Reply("", body).options)[True] for body in await asyncio.gather(*replies)]


def context(peer, messages):
    return peer.apply_chat_template(messages) + '{"label":'


def theirs(peer, asked):
    contexts = [context(peer, messages) for messages in asked]
    requests = [Instance("loglikelihood", {}, (one, word), 0) for one in contexts for word in (" false", " true")]
    found = peer.loglikelihood(requests, disable_tqdm=True)
    return torch.tensor([logprob for logprob, _ in found]).view(-1, 2).softmax(-1)[:, 1].tolist()


def work(model, shared, lengths):
    """The floating-point operations in the matrix products, if the shared tokens are computed once."""
    config, weights = model.config, sum(part.numel() for part in model.base_model.layers.parameters())
    spans = [(0, shared), *((shared, length) for length in lengths)]
    attending = 2 * config.num_hidden_layers * config.hidden_size
    return sum(2 * weights * (end - start) + attending * (end**2 - start**2) for start, end in spans)


async def compare(given, transport, peer, instruction, target):
    asked = [
        [{"role": "system", "content": instruction}, {"role": "user", "content": example.item.text}]
        for example in abstracts("test", given.items)
    ]
    watch, scores = Stopwatch(given), {"harness": [], "lm-eval": []}
    for some in in_rounds(asked, given.rounds):
        with watch.timing("harness"):
            scores["harness"] += await ours(transport, some)
        with watch.timing("lm-eval"):
            scores["lm-eval"] += theirs(peer, some)
    tokens = [peer.tok_encode(context(peer, messages)) for messages in asked]
    shared = next(at for at, column in enumerate(zip(*tokens, strict=False)) if len(set(column)) > 1)
    lengths, gap = list(map(len, tokens)), max(abs(a - b) for a, b in zip(*scores.values(), strict=True))
    own = sum(lengths) / len(asked) - shared
    print(f"\n{given.model} on {len(asked)} abstracts: {shared:,} fixed tokens, then {own:.0f} on average\n")
    operations, distinct = work(peer.model, shared, lengths), {who: len(set(each)) for who, each in scores.items()}
    watch.report(len(asked), operations, Largest_gap_in_probability={"harness": f"{gap:.0e}"}, Distinct_scores=distinct)
    title = f"A local LLM on {len(asked)} abstracts, after {shared:,} fixed tokens"
    watch.against(title, "lm-eval", target, operations)
    assert gap < (1e-4 if given.device.precision == "fp32" else 0.1)  # In bf16, lm-eval's logits are coarse.


async def main():
    sizes = {"items": 48, "rounds": 4, "examples": 2, "peer_batch": 1}
    given = options(__doc__, model="HuggingFaceTB/SmolLM2-135M-Instruct", **sizes)
    dtype = "float32" if given.device.precision == "fp32" else "bfloat16"
    peer = HFLM(str(given.weights.folder), device=given.device.name, dtype=dtype, batch_size=given.peer_batch)
    with closing(Cache()) as cache:
        transport = LocalTransport(given.model, None, Runtime(cache, wanted=given.device))
    warming = [[{"role": "user", "content": "This loads the model and warms it up."}]]
    await ours(transport, warming)
    theirs(peer, warming)
    for instruction, target in instructions(given):
        await compare(given, transport, peer, instruction, target)


if __name__ == "__main__":
    asyncio.run(main())
