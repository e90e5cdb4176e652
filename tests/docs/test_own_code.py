import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.docs.examples import ROOT, blocks, indented
from tests.support.server import prompt_of


class Triage(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"label": "rct" if "randomly" in text else "other"}).encode())


def answer(body):
    trial = "randomly assigned" in prompt_of(body)
    found = json.dumps({"result": {"include": trial, "probability": 0.2 + 0.6 * trial}})
    return f"```json\n{found}\n```\nDECISION: {'INCLUDE' if trial else 'EXCLUDE'}"


def test_the_examples_work(manual, here, tutorial, server, monkeypatch):
    tutorial(20)
    server.answer = answer
    here.write("triage.txt", *blocks(ROOT / "docs/own-code.md", "text"))
    with manual("docs/own-code.md") as page, ThreadingHTTPServer(("127.0.0.1", 0), Triage) as service:
        Thread(target=service.serve_forever, daemon=True).start()
        monkeypatch.setenv("TRIAGE_URL", f"http://127.0.0.1:{service.server_port}")
        for name in ("triage.py", "service.py", "program.py"):
            here.write(name, page.block("python", f"# {name}"))
        card, program, prompt, reply = (page.block("yaml", key) for key in ("rule:", "program:", "top_p:", "path:"))
        by_path = prompt.replace("triage:", "by-path:").partition("  reply:")[0] + indented(reply)
        web = "service: {kind: python, function: service:classify}\n"
        here.write("own.yaml", card + indented(web + program + prompt + by_path))
        systems = page.run("harness run", "--system", "rule,service,program,triage,by-path", "--json").json["systems"]
        service.shutdown()
    assert [system["metrics"]["mcc"]["value"] for system in systems.values()] == [1] * 5
    assert systems["by-path"]["metrics"]["auroc"]["value"] == 1
    assert [body["top_p"] for body in server.requests] == [0.9] * 20
