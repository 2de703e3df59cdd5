import shutil
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import huggingface_hub.constants
import onnx
import pytest
from tests import tiny
from tests.library.folders import contents, edit_json
from tests.library.hub import Hub

from earmark.errors import Cancelled, EarmarkError
from earmark.library import catalog, download, search_models
from earmark.library.convert.checkpoint import convert
from earmark.library.install import install
from earmark.library.installed import HubRefused, ModelLibrary
from earmark.library.job import Install
from earmark.library.sources import ConnectionFailed, Repository
from earmark.progress import ignore

CHAT, WEIGHTS = "acme/chat", "model.safetensors"


@pytest.fixture
def checkpoint(tmp_path):
    return tiny.write_checkpoint(tmp_path / "checkpoint")


@pytest.fixture
def point_at(monkeypatch, tmp_path):
    """Sends this process and its children to a mock hub, with no proxy and no real token."""

    def point(url):
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "hf_token"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_TOKEN", "made-up")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub home"))
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(download, "_PAUSES", (0, 0))

    yield point
    huggingface_hub.close_session()


@pytest.fixture
def hub(checkpoint, point_at):
    with Hub() as hub:
        hub.publish(CHAT, checkpoint)
        point_at(hub.url)
        yield hub


@pytest.fixture
def library(home, monkeypatch):
    monkeypatch.setattr(search_models, "add_if_possible", lambda *_: ())  # it has tests of its own
    return ModelLibrary(home / "models")


@pytest.fixture
def job(home):
    return Install(Repository(CHAT), "chat", home / "downloads", home / "staging", False)


@pytest.fixture
def stage(job):
    """Installs in this process, which spares the start of a child; True if a model results."""

    def stage():
        install(job, ignore)
        return (job.staging / "earmark.json").exists()

    return stage


def most_of(hub):
    return len(hub.repositories[CHAT][WEIGHTS]) * 6 // 10


def first_bytes(reports):
    return next(progress for progress in reports if progress.unit == "bytes")


def test_a_repository_is_fetched_converted_and_its_checkpoint_deleted(hub, library):
    size = sum(map(len, hub.repositories[CHAT].values()))
    hub.repositories[CHAT]["pytorch_model.bin"] = b"not wanted"
    reports, fetched_by_then = [], []

    def note(progress):
        reports.append(progress)
        fetched_by_then.append(len(hub.fetches))

    model = library.add(CHAT, report=note)
    first = first_bytes(reports)
    assert (first.done, first.total, fetched_by_then[reports.index(first)]) == (0, size, 0)
    assert first_bytes(reversed(reports)).done == size
    assert (model.name, model.source) == ("chat", CHAT)
    assert hub.starts("pytorch_model.bin") == []
    assert [name for name in contents(library.folder) if "safetensors" in name] == []
    assert not any("torch" in headers["User-Agent"] for _, headers in hub.requests)

    hub.requests.clear()
    assert library.add(CHAT) == model
    assert hub.requests == []


def test_a_catalogue_model_fetches_only_its_pinned_cpu_variant(hub, library, checkpoint, tmp_path):
    entry = catalog.find("qwen3-1.7b")
    convert(checkpoint, tmp_path / "ready")
    for folder in (entry.folder, "onnxruntime/cuda/cuda-int4"):
        hub.publish(entry.repository, tmp_path / "ready", f"{folder}/")
    model = library.add("qwen3-1.7b")
    assert contents(model.folder).items() >= contents(tmp_path / "ready").items()
    assert {path.rpartition("/")[0] for path, _ in hub.fetches} == {entry.folder}
    assert all(entry.revision in target for target, _ in hub.requests)


def test_the_cpu_variant_of_any_repository_is_found(hub, stage, checkpoint, tmp_path):
    convert(checkpoint, tmp_path / "ready")
    for folder in ("cuda/int4/", "mobile/cpu-int4/", "webgpu/"):
        hub.publish(CHAT, tmp_path / "ready", folder)
    assert stage()
    assert {path.rpartition("/")[0] for path, _ in hub.fetches} == {"mobile/cpu-int4"}


def test_a_device_fetches_only_its_variant_and_the_cpus_can_follow(
    hub, library, checkpoint, tmp_path
):
    for folder, providers in {"cpu-int4": [], "gpu-int4": [], "webgpu": [{"webgpu": {}}]}.items():
        convert(checkpoint, tmp_path / "many" / folder)
        edit_json(
            tmp_path / "many" / folder / "genai_config.json",
            lambda c, p=providers: c["model"]["decoder"]["session_options"].update(
                provider_options=p
            ),
        )
        hub.publish("acme/many", tmp_path / "many" / folder, f"{folder}/")
    assert library.add("acme/many", variant="cuda").variant == "cuda"
    assert hub.starts("gpu-int4/model.onnx.data") == [0]
    assert hub.starts("cpu-int4/model.onnx.data") == hub.starts("webgpu/model.onnx.data") == []
    assert [(model.name, model.variant) for model in library.installed()] == [("many", "cuda")]
    library.add("acme/many")
    assert library.add("acme/many", variant="qnn").variant == "cpu"
    assert hub.starts("cpu-int4/model.onnx.data") == [0]
    assert [build.variant for build in library.builds("many")] == ["cpu", "cuda"]
    library.remove("many")
    assert library.builds("many") == []


def test_a_folder_needs_no_network(hub, library, checkpoint):
    library.add(str(checkpoint))
    assert hub.requests == []


def test_a_dropped_download_goes_on_from_where_it_stopped(hub, stage):
    hub.faults[WEIGHTS] = ["drop"] * 5
    assert stage()
    starts = hub.starts(WEIGHTS)
    assert starts[:2] == [0, most_of(hub)]
    assert starts == sorted(set(starts))


def test_a_server_that_ignores_ranges_still_gives_a_whole_file(hub, stage):
    hub.faults[WEIGHTS] = ["drop", "no ranges"]
    assert stage()
    assert hub.starts(WEIGHTS) == [0, 0]


def test_a_stall_is_given_up_on_and_resumed(hub, stage, monkeypatch):
    monkeypatch.setattr(download, "HF_HUB_DOWNLOAD_TIMEOUT", 1)
    hub.faults[WEIGHTS] = ["stall"]
    assert stage()
    assert hub.starts(WEIGHTS) == [0, most_of(hub)]


def test_a_silent_hub_is_reported(hub, stage, monkeypatch):
    monkeypatch.setattr(download, "HF_HUB_DOWNLOAD_TIMEOUT", 0.1)
    hub.faults["api"] = ["silence"] * 10
    with pytest.raises(EarmarkError, match=r"nothing came for 0\.1 s.*add its folder"):
        stage()


def test_a_hub_that_cannot_be_reached_is_reported_after_three_tries(hub, stage, monkeypatch):
    def refuse(_, request):
        tries.append(request)
        raise httpx2.ConnectError("No route to host")

    tries = []
    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", refuse)
    with pytest.raises(ConnectionFailed, match="No route to host"):
        stage()
    assert len(tries) == 3


def test_a_failing_hub_is_reported_and_the_next_attempt_resumes(hub, stage):
    hub.faults[WEIGHTS] = ["drop", 503, 503, 503]
    with pytest.raises(EarmarkError, match=r"HTTP 503.*add its folder") as caught:
        stage()
    assert not isinstance(caught.value, HubRefused)
    assert stage()
    assert hub.starts(WEIGHTS) == [0, most_of(hub)]
    assert hub.starts("tokenizer.json") == [0]


@pytest.mark.parametrize("subject", ["api", WEIGHTS])
@pytest.mark.parametrize("header", [{"RateLimit": '"api";r=0;t=200'}, {"Retry-After": "200"}])
def test_the_wait_that_the_hub_asks_for_is_shown_and_can_be_stopped(hub, job, subject, header):
    def stop(progress):
        if progress.label.startswith("Waiting"):
            assert 150 < progress.seconds_left <= 201
            raise Cancelled

    hub.faults[subject] = [header]
    with pytest.raises(Cancelled):
        install(job, stop)


def test_a_download_goes_on_after_the_wait_unless_it_is_too_long(hub, stage):
    hub.faults[WEIGHTS] = [{"Retry-After": "3600"}]
    with pytest.raises(EarmarkError, match=r"HTTP 429.*again in 60 min"):
        stage()
    hub.faults = {subject: [{"Retry-After": "0"}] * 3 for subject in ("api", WEIGHTS)}
    assert stage()


def test_a_file_that_changed_on_the_hub_is_not_resumed(hub, stage, checkpoint):
    hub.faults[WEIGHTS] = ["drop", 503, 503, 503]
    with pytest.raises(EarmarkError):
        stage()
    hub.publish(CHAT, tiny.write_checkpoint(checkpoint, seed=1))
    assert stage()
    assert hub.starts(WEIGHTS) == [0, 0]


def stop_once_stalled(hub, library):
    """Stops an install that is waiting on a server which has sent 60% and then nothing."""
    hub.faults[WEIGHTS] = ["stall"]

    def stop(progress):
        sizes = [file.stat().st_size for file in library.folder.rglob(f"{WEIGHTS}*")]
        if sizes == [most_of(hub)]:
            raise Cancelled

    with pytest.raises(Cancelled):
        library.add(CHAT, report=stop)


def test_a_stalled_download_can_be_stopped_and_resumed_later(hub, library):
    stop_once_stalled(hub, library)
    assert library.installed() == []
    reports = []
    assert library.add(CHAT, report=reports.append).name == "chat"
    assert first_bytes(reports).done > most_of(hub)
    assert hub.starts(WEIGHTS) == [0, most_of(hub)]


def test_removing_an_unfinished_model_frees_its_download(hub, library):
    stop_once_stalled(hub, library)
    library.remove("chat")
    assert not any(contents(library.folder).values())


def test_an_install_waits_for_another_process_and_takes_over_when_it_is_killed(hub, library):
    hub.faults[WEIGHTS] = ["stall"]
    script = (
        "import sys; from earmark.library.installed import ModelLibrary;"
        "ModelLibrary(sys.argv[1]).add(sys.argv[2])"
    )
    with subprocess.Popen([sys.executable, "-c", script, library.folder, CHAT]) as other:
        try:
            assert hub.stalled.wait(120)
            with pytest.raises(EarmarkError, match="is being installed"):
                library.remove("chat")
            labels = []
            model = library.add(CHAT, report=lambda p: (labels.append(p.label), other.kill()))
        finally:
            other.kill()
    assert labels[0] == "Waiting for another install of chat"
    assert library.installed() == [model]
    assert hub.starts(WEIGHTS) == [0, most_of(hub)]


def test_two_installs_at_once_download_once(hub, library):
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: ModelLibrary(library.folder).add(CHAT), range(2))
    assert one == other
    assert hub.starts(WEIGHTS) == [0]


@pytest.mark.parametrize("status", [401, 403, 404])
@pytest.mark.parametrize("subject", ["api", WEIGHTS])
def test_a_refusal_is_told_apart_from_other_failures(hub, stage, subject, status):
    hub.faults[subject] = [status]
    with pytest.raises(HubRefused, match=f"refused acme/chat \\(HTTP {status}\\)"):
        stage()


def test_a_refusal_reaches_the_caller_and_leaves_nothing(hub, library):
    with pytest.raises(HubRefused):
        library.add("qwen3-1.7b")
    assert not any(contents(library.folder).values())


@pytest.mark.parametrize(
    ("subject", "faults"),
    [("api", ["page"]), ("api", [None, "page"]), ("config.json", ["page"]), (WEIGHTS, ["page"])],
)
def test_a_proxys_page_is_never_taken_for_the_model(hub, stage, subject, faults):
    hub.faults[subject] = list(faults)
    with pytest.raises(EarmarkError, match=r"A web page came back.*add its folder"):
        stage()
    assert stage()


@pytest.mark.parametrize("file", ["tokenizer.json", WEIGHTS])
def test_a_file_with_the_wrong_hash_is_deleted(hub, stage, file):
    hub.faults[file] = ["corrupt"]
    with pytest.raises(EarmarkError, match=f"{file} arrived damaged"):
        stage()
    assert stage()
    assert hub.starts(file) == [0, 0]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", b'{"model_type": "mamba"}', "mamba"),
        ("tokenizer_config.json", b"{}", "no chat template"),
    ],
)
def test_an_unusable_model_is_refused_before_its_weights(hub, stage, file, content, cause):
    hub.repositories[CHAT][file] = content
    with pytest.raises(EarmarkError, match=cause):
        stage()
    assert hub.starts(WEIGHTS) == []


def test_weights_that_cannot_be_converted_are_not_kept(hub, stage, job):
    hub.repositories[CHAT][WEIGHTS] = hub.repositories[CHAT][WEIGHTS].replace(b"F32", b"I32")
    with pytest.raises(EarmarkError, match="stored as I32"):
        stage()
    assert not job.downloads.exists()


@pytest.mark.parametrize("ready_made", [False, True])
def test_stopping_after_the_download_does_not_cost_it(
    hub, job, stage, checkpoint, home, ready_made
):
    def stop(progress):
        if progress.label.startswith("Finishing"):
            raise Cancelled

    if ready_made:
        convert(checkpoint, home / "ready")
        hub.publish(CHAT, home / "ready", "cpu/")
    with pytest.raises(Cancelled):
        install(job, stop)
    hub.fetches.clear()
    assert stage()
    assert hub.fetches == []


@pytest.mark.parametrize("failure", [MemoryError(), OSError(28, "No space left on device")])
def test_a_finish_that_fails_for_want_of_room_leaves_the_download_as_it_came(
    hub, stage, checkpoint, home, monkeypatch, failure
):
    def fail(*_):
        raise failure

    convert(checkpoint, ready := home / "ready")
    onnx.save(onnx.load(ready / "model.onnx"), ready / "model.onnx")  # with its weights inside
    (ready / "model.onnx.data").unlink()
    (ready / "model.fp16.onnx").unlink()
    hub.publish(CHAT, ready, "cpu/")
    with monkeypatch.context() as patch, pytest.raises(EarmarkError, match="not be prepared"):
        patch.setattr("earmark.paths.rename", fail)
        stage()
    hub.fetches.clear()
    assert stage()
    assert hub.fetches == []


def test_free_space_is_checked_before_any_file_is_fetched(hub, stage, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(EarmarkError, match="disk space"):
        stage()
    assert hub.fetches == []


def test_a_listed_path_cannot_leave_the_folder(hub, stage):
    hub.repositories[CHAT] = {"genai_config.json": b"{}", "a\\..\\..\\outside": b"x"}
    with pytest.raises(EarmarkError, match="not a file inside"):
        stage()
    assert hub.fetches == []


def test_the_proxy_variables_are_followed(hub, stage, point_at, monkeypatch):
    with Hub() as behind_the_proxy:
        point_at(behind_the_proxy.url)
        monkeypatch.setenv("HTTP_PROXY", hub.url)
        assert stage()
        assert behind_the_proxy.requests == []
    assert all(target.startswith(behind_the_proxy.url) for target, _ in hub.requests)


def test_offline_mode_sends_nothing(hub, stage, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(EarmarkError, match="HF_HUB_OFFLINE"):
        stage()
    assert hub.requests == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_private_certificate_is_refused_until_it_is_trusted(
    checkpoint, stage, point_at, tmp_path, monkeypatch
):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=hub -addext"
    subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Hub(context) as hub:
        hub.publish(CHAT, checkpoint)
        point_at(hub.url)
        with pytest.raises(EarmarkError, match="certificate"):
            stage()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert stage()
