import json

from tests.docs.examples import ROOT, blocks, indented
from tests.support.server import prompt_of


def answer(body):
    trial = "randomly assigned" in prompt_of(body)
    found = json.dumps({"result": {"include": trial, "probability": 0.2 + 0.6 * trial}})
    return f"```json\n{found}\n```\nDECISION: {'INCLUDE' if trial else 'EXCLUDE'}"


def test_the_examples_work(manual, here, tutorial, server):
    tutorial(20)
    server.answer = answer
    here.write("triage.txt", *blocks(ROOT / "docs/own-code.md", "text"))
    with manual("docs/own-code.md") as page:
        for name in ("triage.py", "program.py"):
            here.write(name, page.block("python", f"# {name}"))
        card, program, prompt, reply = (page.block("yaml", key) for key in ("rule:", "program:", "top_p:", "path:"))
        by_path = prompt.replace("triage:", "by-path:").partition("  reply:")[0] + indented(reply)
        here.write("own.yaml", card + indented(program + prompt + by_path))
        systems = page.run("harness run", "--system", "rule,program,triage,by-path", "--json").json["systems"]
    assert [system["metrics"]["mcc"]["value"] for system in systems.values()] == [1] * 4
    assert systems["by-path"]["metrics"]["auroc"]["value"] == 1
    assert [body["top_p"] for body in server.requests] == [0.9] * 20
