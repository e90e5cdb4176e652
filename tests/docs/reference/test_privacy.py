def test_a_restricted_card_needs_its_host_approved(manual, server, project, cli, monkeypatch):
    monkeypatch.setenv("AZURE_BASE_URL", server.url)
    card = project.card({"llm": {"kind": "llm"}}, restricted=True)
    assert (cli("run", card, "--model", "azure/my-deployment").code, server.requests) == (2, [])
    stand_ins = {"notes.yaml": card, "my-resource.openai.azure.com": "127.0.0.1"}
    with manual("docs/reference/privacy.md", **stand_ins) as page:
        page.run("harness run")
    assert len(server.requests) == 10
