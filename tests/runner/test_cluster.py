import os
import shutil
import socket
import threading
import time
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path

import pytest

import harness
from harness.cli.common import with_ray_address
from harness.core.cache import Cache
from harness.core.errors import InputError, UnavailableError
from harness.core.progress import Progress
from harness.models.device import Device
from harness.models.runtime import Runtime
from harness.runner import workers
from harness.runner.fitted import fitted_systems
from harness.runner.options import Options
from harness.runner.ray import connection, link
from harness.runner.ray.remote_call import files_in, pack, unpack
from harness.systems.baseline import Baseline
from harness.systems.encoder import Encoder
from tests.support import LLM
from tests.support.cluster import processes, two_nodes
from tests.support.project import documents

SEARCH = {"over": {"c": {"low": 0.01, "high": 100, "log": True}}, "metric": "brier", "trials": 4, "at_once": 2}


@pytest.fixture
def both(project, tmp_path, monkeypatch):
    """Runs a card here, and then on a cluster with a new cache and a driver that cannot train."""

    def run(address, systems, dataset=None, **more):
        def found(**options):
            result = project.run(systems, dataset, **more, **options)
            return {name: (one.hash, one.fitted, project.outputs(name)) for name, one in result.systems.items()}

        here = found()
        monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "driver"))
        for kind in (Baseline, Encoder):
            monkeypatch.setattr(kind, "fit", None)
        monkeypatch.setattr(Encoder, "_load", None)
        return here, found(ray=address, quiet=False)

    return run


@pytest.fixture(scope="class")
def cluster(tmp_path_factory):
    with two_nodes(tmp_path_factory.mktemp("cluster")) as running:
        yield running


class TestOnTwoNodes:
    def test_a_killed_worker_s_job_runs_again_and_folds_and_trials_match(self, cluster, project, both, capsys):
        def kill_one():
            while not (working := cluster.working()):
                time.sleep(0.05)
            working[0].kill()

        threading.Thread(target=kill_one, daemon=True).start()
        project.csv("all.csv", documents(60))
        swept = {"kind": "baseline", "sweep": SEARCH, "threshold": {"sensitivity": 0.9}}
        here, there = both(cluster.address, {"swept": swept}, {"splits": None, "source": "all.csv", "folds": {"k": 2}})
        assert there == here
        printed = capsys.readouterr()
        assert (printed.out, "its worker was lost (WorkerCrashedError); it runs again." in printed.err) == ("", True)
        assert [[path.name for path in (home / "work").iterdir()] for home in cluster.homes] == [["lock"]] * 2
        assert not any(list(home.rglob("*.sqlite")) for home in cluster.homes)

    def test_a_local_model_is_trained_explained_and_measured_there(self, cluster, project, both, tiny_bert):
        encoder = {"kind": "encoder", "model": tiny_bert(project.folder / "base"), "train": {"epochs": 1}}
        systems = {"bert": encoder, "why": {"kind": "occlusion", "explains": "bert"}}
        here, there = both(cluster.address, systems, metrics=["mcc", "modified-aopc"], limit=3)
        assert {name: there[name] for name in systems} == {name: here[name] for name in systems}

    def test_requests_stay_with_the_driver(self, cluster, project, both, server):
        here, there = both(cluster.address, {"tfidf": {"kind": "baseline"}, "llm": LLM | {"verifies": "tfidf"}})
        assert there == here
        assert len(server.requests) == 20  # The nodes do not know the server's address.

    def test_what_workers_made_is_in_the_driver_s_cache(self, cluster, project, monkeypatch):
        systems = {"swept": {"kind": "baseline", "sweep": SEARCH}}
        first = project.run(systems, ray=cluster.address)
        monkeypatch.setattr(link, "connect", None)
        assert project.run(systems, ray=cluster.address).systems["swept"].fitted == first.systems["swept"].fitted

    def test_new_items_are_shared_out_in_shards(self, cluster, project, monkeypatch):
        monkeypatch.setattr(workers, "BATCH", 3)
        card = harness.load(project.card({"tfidf": {"kind": "baseline"}}))
        data, found = card.data(), []
        for ray in (None, cluster.address):
            with fitted_systems(card, data, ["tfidf"], Progress(quiet=True), Options(ray=ray), testing=False) as (one,):
                found.append((one.slots, one.apply([example.item for example in data.test])))
            monkeypatch.setattr("harness.systems.baseline.Baseline._vectoriser", None)
        assert found[1] == (2, found[0][1])

    def test_a_mistake_found_on_a_worker_has_its_line(self, cluster, project):
        project.csv("train.csv", [row | {"text": "." * (at + 1)} for at, row in enumerate(documents(8, 1000))])
        with pytest.raises(InputError, match=r"card\.yaml:\d+: systems\.tfidf: the training texts have no words"):
            project.run({"tfidf": {"kind": "baseline"}}, ray=cluster.address)

    def test_a_restricted_card_runs_on_loopback(self, cluster, project):
        card = project.card({"tfidf": {"kind": "baseline"}}, restricted=True)
        assert harness.run(card, ray=cluster.address, quiet=True).complete

    def test_a_restricted_card_s_jobs_go_to_no_node_that_was_not_checked(self, cluster):
        import ray

        def where():
            return ray.get_runtime_context().get_node_id()

        linked = link.Link(Progress(quiet=True), Options(ray=cluster.address), restricted=True)
        for checked, resources in linked.nodes.items():
            linked.nodes = {checked: resources}  # As if the other had joined later.
            assert ray.get([linked._remote(where, {"num_cpus": 1}).remote() for _ in range(4)]) == [checked] * 4


def test_a_local_cluster_is_private_runs_no_code_from_the_folder_and_leaves_nothing(project, cli):
    Path("sklearn.py").write_text("raise SystemExit")
    before = processes(os.getpid())
    try:
        done = cli("run", "--ray", project.card({"tfidf": {"kind": "baseline"}}), "--json")
        started = [one for one in processes(os.getpid()) if one not in before]
        listening = [own.laddr.ip for one in started for own in one.net_connections() if own.status == "LISTEN"]
        commands = " ".join(part for one in started for part in one.cmdline())
        folder = Path(commands.partition("--temp_dir=")[2].split()[0]).parent
        assert folder.stat().st_mode & 0o077 == 0
    finally:
        connection.disconnect()
    assert done.json["systems"]["tfidf"]["metrics"]["mcc"]["value"] == 1
    assert listening
    assert all(ip_address(host.removeprefix("::ffff:")).is_loopback for host in listening)
    assert "dashboard/dashboard.py" not in commands  # It reports usage, and asks for cloud metadata.
    assert not folder.exists()
    assert not [one for one in started if one.is_running() and one.status() != "zombie"]
    assert "RAY_AUTH_TOKEN" not in os.environ


def test_a_model_and_its_files_travel_whole_without_hidden_ones(project, tiny_bert, tmp_path):
    model = tiny_bert(project.folder / "base", ["true", "false"])
    project.write("base/.env", "KEY=1")
    system = harness.load(project.card({"bert": {"kind": "encoder", "model": model}})).systems["bert"]
    with closing(Cache()) as cache:
        revision, before = system.weights(Runtime(cache)).revision, files_in(project.folder / model, deep=True)
        remote_call = pack(
            [system, project.write("note.txt", "kept")], Runtime(cache), lambda path, deep, _: files_in(path, deep)
        )
        shutil.rmtree(project.folder)
        arrived, note = unpack(remote_call, tmp_path / "worker", lambda files: files)
        weights = arrived.weights(Runtime(cache))
    assert (weights.revision, files_in(weights.folder, deep=True), note.read_text()) == (revision, before, "kept")
    assert "model.safetensors" in before
    assert not (weights.folder / ".env").exists()


class FakeRay:
    """Lists nodes, and reaches none."""

    def __init__(self, *nodes):
        self.nodes = lambda: [
            {"Alive": True, "NodeID": host, "NodeManagerAddress": host, "Resources": own} for host, own in nodes
        ]


def linked(monkeypatch, *nodes, restricted=False, **options):
    monkeypatch.setattr(link, "connect", lambda address: FakeRay(*nodes))
    return link.Link(Progress(quiet=True), Options(**{"ray": "auto"} | options), restricted)


def test_a_restricted_card_needs_every_node_approved(monkeypatch):
    nodes = [("head", {"CPU": 1}), ("other", {"CPU": 1}), ("127.0.0.1", {"CPU": 1})]
    with pytest.raises(InputError, match=r"pass --approve head\."):
        linked(monkeypatch, restricted=True, ray="head:6379")
    with pytest.raises(InputError, match=r"pass --approve other\."):
        linked(monkeypatch, *nodes, restricted=True, ray="head:6379", approve=["head"]).total("CPU")
    assert linked(monkeypatch, *nodes, restricted=True, approve=["head,other"]).total("CPU") == 3


def test_an_offline_run_refuses_another_machine(monkeypatch):
    with pytest.raises(InputError, match="--offline sends nothing"):
        linked(monkeypatch, ray="head:6379", offline=True)


def test_a_job_takes_one_gpu_or_a_cpu_for_each_thread(monkeypatch):
    cluster = linked(monkeypatch, ("a", {"CPU": 0}), ("b", {"CPU": 4, "GPU": 2}), ("c", {"CPU": 8}))
    assert cluster.needs(Device("cuda", "bf16"), 1) == {"num_cpus": 1, "num_gpus": 1}
    assert [cluster.needs(Device("cpu", "fp32"), threads) for threads in (2, 16)] == [{"num_cpus": 2}, {"num_cpus": 4}]


def test_a_cluster_that_is_not_there_leaves_the_run_incomplete(project, cli):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held, and not listening.
        done = cli("run", project.card({"tfidf": {"kind": "baseline"}}), "--ray", f"127.0.0.1:{ours.getsockname()[1]}")
    assert (done.code, "Could not join the Ray cluster" in done.err) == (3, True)


def test_a_local_cluster_that_cannot_start_leaves_no_token_behind(monkeypatch):
    def failing(*_):
        raise UnavailableError("Ray could not start")

    monkeypatch.setattr(connection, "Node", failing)
    with pytest.raises(UnavailableError, match="could not start"):
        connection.connect("local")
    assert "RAY_AUTH_TOKEN" not in os.environ


def test_without_ray_the_install_command_is_given(project, cli, monkeypatch):
    monkeypatch.setattr("harness.core.errors.find_spec", lambda name: None)
    done = cli("run", project.card({"tfidf": {"kind": "baseline"}}), "--ray")
    assert (done.code, 'pip install "clinical-harness[ray]"' in done.err) == (2, True)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("run card --ray", "run card --ray=local"),
        ("run --ray card.yaml --json", "run --ray=local card.yaml --json"),
        ("run card --ray head:6379", "run card --ray head:6379"),
        ("run card --ray auto", "run card --ray auto"),
    ],
)
def test_the_address_is_optional(given, meant):
    assert with_ray_address(given.split()) == meant.split()
