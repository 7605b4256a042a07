import errno
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from huggingface_hub import constants, file_download
from routelings.core.errors import SetupError
from routelings.models.local import conversion, store
from routelings.runner.network import deny_network

from tests.support.hub_mock import HubMock

pytestmark = pytest.mark.slow

SPEC = "gguf:someone/some-model/some-model.gguf"
DOWNLOAD_COMMAND = [
    sys.executable,
    "-c",
    f"from routelings.models.local import store; print(store.ensure_chat_model_file({SPEC!r}))",
]
CONTENT = random.Random(1).randbytes(50_000)


def set_hub_endpoint(url, monkeypatch):
    os.environ["HF_ENDPOINT"] = url
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")


@pytest.fixture
def hub(empty_cache, monkeypatch):
    os.environ.pop("HF_HUB_OFFLINE", None)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with HubMock({"some-model.gguf": CONTENT}) as server:
        set_hub_endpoint(server.url, monkeypatch)
        yield server


@pytest.fixture
def progress_reports():
    reports = []
    store.set_progress_reporter(lambda *report: reports.append(report))
    return reports


@pytest.fixture
def checkpoint(hub):
    """Serve a synthetic one-layer checkpoint as the built-in model, and return its query weights."""
    floats = np.random.default_rng(1).normal(size=(64, 64)).astype(np.float32)
    matrix = (floats.view(np.uint32) >> 16).astype("<u2").tobytes()
    header = {
        "model.layers.0.self_attn.q_proj.weight": {"dtype": "BF16", "shape": [64, 64], "data_offsets": [0, 8192]},
        "model.norm.weight": {"dtype": "BF16", "shape": [64], "data_offsets": [8192, 8320]},
    }
    sizes = dict.fromkeys(("hidden_size", "intermediate_size", "max_position_embeddings", "rope_theta"), 64)
    ones = ("num_hidden_layers", "num_attention_heads", "num_key_value_heads", "bos_token_id", "eos_token_id")
    documents = {
        "config.json": sizes | dict.fromkeys(ones, 1) | {"rms_norm_eps": 1e-5, "vocab_size": 2},
        "tokenizer.json": {"model": {"vocab": {"b": 1, "a": 0}, "merges": ["a b"]}, "added_tokens": []},
        "tokenizer_config.json": {"chat_template": "{{ messages }}"},
    }
    hub.files = {name: json.dumps(document).encode() for name, document in documents.items()}
    encoded = json.dumps(header).encode()
    hub.files["model.safetensors"] = len(encoded).to_bytes(8, "little") + encoded + matrix + matrix[:128]
    return floats


def test_file_is_downloaded_once_and_progress_reports_its_size(hub, progress_reports):
    assert not store.is_chat_model_ready(SPEC)
    assert store.ensure_chat_model_file(SPEC).read_bytes() == CONTENT
    assert store.is_chat_model_ready(SPEC)
    assert (progress_reports[0], progress_reports[-1][1:]) == (("Downloading some-model", 0, 50_000), (50_000, 50_000))
    store.ensure_chat_model_file(SPEC)
    assert len(hub.downloads) == 1


def test_a_download_succeeds_with_a_timeout_beyond_the_selector_range(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    set_hub_endpoint(hub.url.replace("127.0.0.1", "localhost"), monkeypatch)
    assert store.ensure_chat_model_file(SPEC).read_bytes() == CONTENT


def test_downloaded_file_needs_no_heavy_import(hub):
    store.ensure_chat_model_file(SPEC)
    check = "; import sys; assert not {'huggingface_hub', 'numpy', 'pydantic_ai', 'filelock'} & set(sys.modules)"
    subprocess.run([*DOWNLOAD_COMMAND[:2], DOWNLOAD_COMMAND[2] + check], check=True, capture_output=True)


def test_checkpoint_is_converted_and_sources_are_deleted(checkpoint, empty_cache, progress_reports):
    path = store.ensure_chat_model_file("builtin")
    query, norm = gguf.GGUFReader(path).tensors
    assert (query.name, norm.name) == ("blk.0.attn_q.weight", "output_norm.weight")
    rows = gguf.dequantize(query.data, query.tensor_type)
    assert np.allclose(rows[0::2], checkpoint[:32], atol=0.05) and np.allclose(rows[1::2], checkpoint[32:], atol=0.05)
    assert np.allclose(norm.data, checkpoint[0], rtol=0.01)
    assert [file for file in empty_cache.rglob("*") if file.is_file() and file.stat().st_size > 300] == [path]
    assert (
        progress_reports[-1][0] == "Preparing SmolLM2-360M-Instruct"
        and progress_reports[-1][1] == progress_reports[-1][2]
    )


def test_failed_conversion_is_retried_without_a_second_download(checkpoint, hub, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SetupError, match=r"No space left.*Free some disk space"):
        patch.setattr(conversion, "_interleave_rows", raise_disk_full)
        store.ensure_chat_model_file("builtin")
    assert not store.is_chat_model_ready("builtin")
    assert len(gguf.GGUFReader(store.ensure_chat_model_file("builtin")).tensors) == 2
    assert len(hub.downloads) == 4


def test_insufficient_space_raises_before_the_download(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(SetupError, match="Free some disk space"):
        store.ensure_chat_model_file(SPEC)
    assert not hub.downloads


def test_killed_download_resumes(hub, empty_cache):
    hub.files["some-model.gguf"] = content = CONTENT * 300
    hub.stall_after_bytes = 11_000_000
    with subprocess.Popen(DOWNLOAD_COMMAND) as process:
        while process.poll() is None and not any(file.stat().st_size for file in empty_cache.rglob("*.partial/*")):
            time.sleep(0.01)
        process.kill()
    assert not store.is_chat_model_ready(SPEC)
    hub.stall_after_bytes = None
    assert store.ensure_chat_model_file(SPEC).read_bytes() == content
    assert hub.downloads[-1][1] > 0


def test_two_processes_share_one_download(hub):
    with (
        subprocess.Popen(DOWNLOAD_COMMAND, stdout=subprocess.PIPE) as first,
        subprocess.Popen(DOWNLOAD_COMMAND, stdout=subprocess.PIPE) as second,
    ):
        assert first.communicate()[0] == second.communicate()[0] != b""
    assert len(hub.downloads) == 1


def test_download_with_checksum_mismatch_is_rejected(hub):
    hub.corrupt_content = True
    with pytest.raises(SetupError, match="failed checksum verification"):
        store.ensure_chat_model_file(SPEC)
    hub.corrupt_content = False
    assert store.ensure_chat_model_file(SPEC).read_bytes() == CONTENT


@pytest.mark.parametrize("damaged", [b"", CONTENT[:100], CONTENT[::-1]], ids=["empty", "cut", "changed"])
def test_corrupt_file_is_quarantined_and_downloaded_again(hub, progress_reports, damaged):
    path = store.ensure_chat_model_file(SPEC)
    path.write_bytes(damaged)
    os.utime(path, (1, 1))
    assert store.ensure_chat_model_file(SPEC).read_bytes() == CONTENT
    assert [file.read_bytes() for file in path.parent.glob(f"{path.name}.damaged-*")] == [damaged]
    assert "damaged file was quarantined" in progress_reports[-1][0]


def test_changed_mtime_does_not_invalidate_the_file(hub):
    os.utime(store.ensure_chat_model_file(SPEC), (1, 1))
    assert store.is_chat_model_ready(SPEC)


def test_download_is_exempt_from_network_denial(hub):
    def deny_access(access):
        raise PermissionError("refused")

    address = "127.0.0.1", int(hub.url.rpartition(":")[2])
    with deny_network(deny_access):
        assert store.ensure_chat_model_file(SPEC).read_bytes() == CONTENT
        with pytest.raises(PermissionError, match="refused"):
            socket.create_connection(address)
    socket.create_connection(address).close()


def test_connection_error_is_reported_and_retry_succeeds(hub, monkeypatch):
    monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda _: None))
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        set_hub_endpoint(f"http://127.0.0.1:{reserved_socket.getsockname()[1]}", monkeypatch)
        with pytest.raises(SetupError, match=r"Can't download someone/some-model: no connection.*Check your network"):
            store.ensure_chat_model_file(SPEC)
    set_hub_endpoint(hub.url, monkeypatch)
    assert store.ensure_chat_model_file(SPEC).read_bytes() == CONTENT


def test_missing_file_raises_setup_error(hub, tmp_path):
    with pytest.raises(SetupError, match="not found on disk or on Hugging Face"):
        store.ensure_chat_model_file("gguf:someone/some-model/other.gguf")
    with pytest.raises(SetupError, match="There is no model file at"):
        store.ensure_chat_model_file(f"gguf:{tmp_path / 'absent.gguf'}")


def test_unusable_cache_directory_raises_setup_error(hub, empty_cache):
    empty_cache.write_text("a file")
    with pytest.raises(SetupError, match="set ROUTELINGS_CACHE_DIR"):
        store.ensure_chat_model_file(SPEC)
