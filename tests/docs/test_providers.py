import shutil

from pytest import approx

from tests.support.providers import ProviderServer, counted, no_waiting, provider

__all__ = ["no_waiting", "provider"]


def test_the_examples_work(manual, provider, no_waiting, project, monkeypatch):
    project.card({"llm": {"kind": "llm"}}, name="trials.yaml")
    shutil.copytree(project.folder, ".", dirs_exist_ok=True)
    own = ProviderServer()
    monkeypatch.setenv("LLAMACPP_BASE_URL", f"http://{own.host}")
    run = "harness run trials.yaml --model openai/gpt-5.5"
    with manual("docs/providers.md") as page:
        direct = page.run(f"{run} --limit", "--json").json["spent"]
        assert page.run(f"{run} --dry-run", "--json").json["requests"] == 5
        direct += page.run(f"{run} --budget 20  ", "--json").json["spent"]
        assert page.run(f"{run} --offline", "--json").json["spent"] == 0

        page.run("harness cache prune --older-than")
        assert page.run("harness cache info", "--json").json["replies"]["count"] == 10
        page.run("harness cache prune --model", "--yes")
        provider.requests.clear()
        batched = page.run(f"{run} --budget 20 --batch", "--json").json["spent"]
        (first,) = provider.requests  # Asked in the ordinary way, at gpt-5.5's full price.
        usage = counted(first)["usage"]
        assert batched == approx((direct + (5 * usage["prompt_tokens"] + 30 * usage["completion_tokens"]) / 1e6) / 2)
        page.run("harness cache prune --all", "--yes")

        page.run("harness run trials.yaml --model llamacpp")
        assert (len(own.requests), own.requests[0]["top_logprobs"]) == (5, 20)
    own.close()
