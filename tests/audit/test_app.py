"""The review app, as a real process in Chromium."""

import http.client
import json
import signal
import socket
import sqlite3
import ssl
import subprocess
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from harness.audit import review
from harness.audit.store import opened
from tests.audit.app import call, log, press, shows, visit


def test_two_reviewers_share_the_work_and_an_adjudicator_settles_their_dispute(registry, serve, page):
    registry.plan("--twice", 0.5, "--seed", 7)
    registry("sample", registry.production(), "--size", 4)
    with opened(registry.folder) as audit:
        assert [one.needed for one in review.reviews(audit).values()] == [2, 1, 2, 1]
    _, links = serve("audit", "--reviewer", "ana,bo", "--adjudicator", "cy")
    ana, bo = visit(page, links["ana"], 1), visit(page.context.new_page(), links["bo"], 1)
    press(ana, "1", "Enter", then=2)
    press(bo, "2", "n", *"Odd", "Enter", then=3)
    press(ana, "1", "Enter", then=3)
    press(bo, "1", "Enter", then=4)
    press(ana, "1", "Enter", then=None)
    press(bo, "2", "Enter", then=None)
    assert registry.report()["documents"] == {"disputed": 1, "settled": 3}

    cy = visit(page, links["cy"], 1)
    expect(cy.locator("#readings li")).to_have_text(["benign: Odd", "reportable"])
    press(cy, "2", "Enter", then=None)
    report = registry.report()
    assert (report["documents"], report["agreement"]["agreed"], report["agreement"]["n"]) == ({"settled": 4}, 1, 2)


def test_a_reload_keeps_the_place_and_undo_appends(registry, serve, page):
    link = serve(registry.start().folder)[1]["reviewer-1"]
    press(visit(page, link, 1), "Enter", "u", "n", *"Torn", "Enter", then=2)
    page.reload()
    shows(page, 2)
    expect(page.locator("#tally")).to_have_text("1 done, 59 left")
    press(page, "z", then=1)
    expect(page.locator("#note")).to_have_value("Torn")
    page.get_by_role("button", name="benign").click()
    press(page, "Enter", "Enter", then=2)
    press(page, "s", "Enter", then=3)
    assert [(at, labels, note) for at, _, labels, note in log()] == [
        (1, ["unsure"], "Torn"),
        (1, None, ""),
        (1, ["benign"], "Torn"),
        (2, ["skipped"], ""),
    ]


def test_killing_the_server_loses_no_acknowledged_answer(registry, serve, page):
    process, links = serve(registry.start().folder, "--reviewer", "ana,bo")
    press(visit(page, links["ana"], 1), "1", "Enter", then=2)
    acknowledged, under_way = [1], threading.Event()

    def hurry():
        with suppress(OSError, http.client.HTTPException):
            state = json.loads(call(links["bo"], "state")[1])
            while state["document"]:
                number = state["document"]["number"]
                state = json.loads(call(links["bo"], "answer", {"document": number, "labels": ["benign"]})[1])
                acknowledged.append(number)
                if len(acknowledged) > 10:
                    under_way.set()

    (thread := threading.Thread(target=hurry)).start()
    assert under_way.wait(60)
    process.send_signal(signal.SIGKILL)
    process.wait()
    thread.join()
    press(page, "2", "Enter", then=2)
    expect(page.locator("#trouble")).to_contain_text("Not saved")

    assert serve("audit", port=urlsplit(links["ana"]).port)[1] == links
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_have_text("Saved document 2: benign.")
    assert {at for at, *_ in log()} >= {2, *acknowledged}


def test_the_responses_are_the_same_whatever_the_model_answered(registry, second_registry, serve, page):
    def responses(audit, model):
        audit.start("--reading", "paired", model=model)
        links, seen = serve(audit.folder)[1], []
        for name, first, keys in (("reviewer-1", 1, "12u1"), ("reviewer-2", 1, "1121"), ("adjudicator", 2, "1")):
            tab, link = page.context.new_page(), links[name]
            tab.on("response", lambda r, link=link: seen.append((r.url.removeprefix(link), r)))
            visit(tab, link, first)
            for number, key in enumerate(keys, first + 1):
                press(tab, key, "Enter", then=number)
            press(tab, "z", then=first + len(keys) - 1)
        return [(path, response.status, response.all_headers(), response.body()) for path, response in seen]

    right = responses(registry, registry.truth)
    assert len(right) == 18
    assert right == responses(second_registry, lambda n: registry.opposite(n) if n % 2 else "")


def test_the_servers_connection_cannot_read_the_models_answers(registry):
    with opened(registry.start().folder, blind=True) as audit, pytest.raises(sqlite3.DatabaseError, match="prohibited"):
        audit.db.execute("SELECT answer FROM sealed")


def test_a_request_needs_the_token_the_host_and_the_origin(registry, serve):
    process, links = serve(registry.start().folder)
    link, answer = links["reviewer-1"], {"document": 1, "labels": ["benign"]}
    address = urlsplit(link)
    assert address.hostname == "127.0.0.1" and call(link, "state")[0] == 200
    for path, body in (("", None), ("state", None), ("answer", answer), ("undo", answer)):
        assert call(f"http://{address.netloc}/", path, body)[0] == 404
        assert call(f"{link[:-1]}x/", path, body)[0] == 403
        for header in ({"Host": "other.test"}, {"Origin": "http://other.test"}, {"Sec-Fetch-Site": "cross-site"}):
            assert call(link, path, body, **header)[0] == 403
    for change, status in (({"labels": ["x"]}, 400), ({"labels": []}, 400), ({"document": 9}, 409), ({"note": 1}, 400)):
        assert call(link, "answer", answer | change)[0] == status
    assert log() == []
    assert "Choose another --port" in registry("serve", "--port", address.port).err

    renewed = serve("audit", "--revoke", "reviewer-1")[1]["reviewer-1"]
    assert (call(link, "state")[0], call(renewed, "state")[0]) == (403, 200)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0


def test_a_document_left_open_goes_to_someone_else_but_one_in_a_sheet_does_not(registry, monkeypatch):
    registry.start().export("sheet", size=1)
    with opened(registry.folder) as audit:
        ana, bo, found = review.enrol(audit, "ana"), review.enrol(audit, "bo"), review.reviews(audit)
        review.claim(audit, ana, [2])
        assert review.queue(audit, bo, found)[0] == 3
        monkeypatch.setattr(review, "LAPSE", -1)
        assert review.queue(audit, bo, found)[0] == 2


def test_documents_stay_text_and_many_labels_are_found_by_typing(registry, serve, page):
    text = "<img src=x onerror=alert(1)></script> {{ 7 * 7 }} &amp;"
    registry.plan("--labels", ",".join([*(f"<b>site {n}" for n in range(12)), "lung, other"]))
    registry("sample", registry.production(text=lambda n: text))
    visit(page, serve("audit")[1]["reviewer-1"], 1)
    assert page.locator("#panes").inner_text() == text and page.locator("img, b").count() == 0
    press(page, *"site 1", "ArrowDown", "Enter", then=2)
    assert log()[0][2] == ["<b>site 10"]


def test_a_pair_of_explanations_is_rated_with_two_keys(registry, cli, serve, page):
    pairs = registry.write("pairs.csv", [{"guided": f"Long {n}", "plain": f"Brief {n}"} for n in range(2)])
    cli("audit", "rate", pairs, "--out", "audit", "--explanation", "guided,plain")
    visit(page, serve("audit")[1]["reviewer-1"], 1)
    assert "guided" not in page.content()
    long_first = page.locator("#panes .text").first.inner_text().startswith("Long")
    press(page, "52"[not long_first], "Enter", "52"[long_first], "Enter", then=2)
    assert registry.report()["ratings"][0]["difference"]["value"] == 3
    page.goto((registry.folder / "report.html").resolve().as_uri())
    expect(page.locator("#ratings-chart circle")).to_have_count(2)


def test_behind_a_proxy_the_stated_address_is_accepted_and_no_other(registry, serve):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    link = urlsplit(serve(registry.start().folder, "--url", "HTTP://Audit.test:80/", port=port)[1]["reviewer-1"])
    assert link.netloc == "audit.test"
    local, answer = f"http://127.0.0.1:{port}{link.path}", {"document": 1, "labels": ["benign"]}
    assert call(local, "state", Host="audit.test")[0] == 200
    for host, origin in (("other.test", "http://audit.test"), ("audit.test", "http://audit.test:81")):
        assert call(local, "answer", answer, Host=host, Origin=origin)[0] == 403
    assert call(local, "answer", answer, Host="audit.test", Origin="http://audit.test")[0] == 200 and len(log()) == 1


@pytest.fixture
def https_proxy():
    """Ends TLS on loopback, and passes each request, with its Host header, to the port in its `backend`."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                with closing(http.client.HTTPConnection("127.0.0.1", proxy.backend, timeout=60)) as backend:
                    backend.request(self.command, self.path, body, dict(self.headers))
                    reply = backend.getresponse()
                    self.send_response(reply.status)
                    for header in reply.getheaders():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(reply.read())
            except ConnectionRefusedError:
                self.send_error(502)

        do_GET = do_POST = forward

    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.socket = tls.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=proxy.serve_forever, args=(0.05,)).start()
        yield proxy
        proxy.shutdown()


def test_a_reviewer_works_through_an_https_proxy(registry, serve, browser, https_proxy):
    with socket.create_server(("127.0.0.1", 0)) as free:
        https_proxy.backend = free.getsockname()[1]
    url = f"https://127.0.0.1:{https_proxy.server_port}"
    process, links = serve(registry.start().folder, "--url", url, port=https_proxy.backend)
    with closing(browser.new_context(ignore_https_errors=True)) as context:
        page = visit(context.new_page(), links["reviewer-1"].rstrip("/"), 1)
        assert page.url == links["reviewer-1"] and page.url.startswith(url)
        press(page, "1", "Enter", then=2)
        press(page, "z", then=1)
        press(page, "2", "Enter", then=2)
        assert [labels for _, _, labels, _ in log()] == [["reportable"], None, ["benign"]]
        process.kill()
        process.wait()
        press(page, "2", "Enter", then=2)
        expect(page.locator("#trouble")).to_contain_text("The server does not answer.")


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--host 0.0.0.0", 2, "open to other machines"),
        ("--host 0.0.0.0 --url https://audit.test", 0, "does not encrypt"),
        ("--url http://audit.test", 0, "does not encrypt"),
        ("--url https://audit.test", 0, "https://audit.test/r/"),
        *((f"--url {url}", 2, "is not an address") for url in ("a.test", "http://[x]", "http://a:b", "http://u@a/")),
    ],
)
def test_an_address_beyond_this_machine_is_checked_and_warned_of(registry, monkeypatch, options, code, words):
    monkeypatch.setattr("harness.audit.server._listen", lambda host, port: socket.create_server(("127.0.0.1", 0)))
    monkeypatch.setattr("harness.audit.server.run", lambda *given: None)
    done = registry.start()("serve", *options.split())
    assert done.code == code and words in done.out + done.err
    assert ("does not encrypt" in done.out) == (words == "does not encrypt")
