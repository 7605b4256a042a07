import errno
import os
from dataclasses import fields, replace

import pytest
from routelings.models.local import cache
from routelings.models.local.completion import ChatCompletion, CompletionRequest

pytestmark = pytest.mark.usefixtures("empty_cache")

COMPLETION = ChatCompletion(text="Sunny.", input_tokens=9, output_tokens=2, finish_reason="stop")


def build_entry_path(text="Weather?", model="a model", **options):
    return cache.get_entry_path(model, CompletionRequest(messages=[{"role": "user", "content": text}], options=options))


def test_hit_requires_same_request_and_model():
    cache.save_completion(build_entry_path(), COMPLETION)
    assert cache.load_completion(build_entry_path()) == replace(COMPLETION, cached=True)
    assert not any(
        map(
            cache.load_completion,
            [build_entry_path("Weather!"), build_entry_path(model="another"), build_entry_path(max_tokens=5)],
        )
    )


@pytest.mark.parametrize("name", [field.name for field in fields(CompletionRequest)])
def test_every_request_field_is_part_of_the_cache_key(name):
    request = CompletionRequest(messages=[])
    changed = replace(request, **{name: {"changed": True}})
    assert cache.get_entry_path("a model", changed) not in (None, cache.get_entry_path("a model", request))


def test_sampled_and_bypassed_requests_are_not_cached():
    assert build_entry_path(temperature=1) is None and build_entry_path(temperature=1, seed=7)
    with cache.bypass_completion_cache():
        assert build_entry_path() is None


@pytest.mark.parametrize(
    "corrupt", [lambda _: b"", lambda _: b"[]", lambda data: data[:20], lambda data: data.replace(b"Sunny", b"Rainy")]
)
def test_corrupt_entry_is_quarantined(corrupt):
    cache.save_completion(build_entry_path(), COMPLETION)
    build_entry_path().write_bytes(corrupt(build_entry_path().read_bytes()))
    assert cache.load_completion(build_entry_path()) is None
    assert len(list(build_entry_path().parent.glob(f"{build_entry_path().name}.damaged-*"))) == 1
    cache.save_completion(build_entry_path(), COMPLETION)
    assert cache.load_completion(build_entry_path()).text == "Sunny."


def test_least_recently_used_entries_are_evicted(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRY_COUNT", 10)
    for number in range(25):
        cache.save_completion(build_entry_path(str(number)), COMPLETION)
        os.utime(build_entry_path(str(number)), (number, number))
        assert cache.load_completion(build_entry_path("0"))
    assert len(list(build_entry_path().parent.iterdir())) <= 10
    assert cache.load_completion(build_entry_path("1")) is None


def test_full_disk_skips_the_entry(monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    cache.save_completion(build_entry_path(), COMPLETION)
    assert not list(build_entry_path().parent.iterdir())
