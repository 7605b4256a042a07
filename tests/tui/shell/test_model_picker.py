from routelings.models.choices import list_model_choices
from routelings.tui.shell.model_picker import ModelPicker

from tests.support.learn import type_text
from tests.support.screens import wait_for_text, wait_until


def test_choices_have_download_sizes_and_only_configured_providers(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTELINGS_CACHE_DIR", str(tmp_path / "empty"))
    (tmp_path / ".env").write_text("ANTHROPIC_API_KEY=test-key-value\nVLLM_BASE_URL=http://localhost:1/v1\n")
    assert dict(list_model_choices(tmp_path)) == {
        "builtin:small": "free · fastest · a 295 MB download",
        "builtin": "free · the default · a 749 MB download",
        "builtin:large": "free · most accurate · a 3.9 GB download",
        "anthropic:claude-haiku-5-5": "paid · Anthropic",
        "vllm:": "your own server · vLLM · type the name",
    }


async def test_an_unusable_spec_is_rejected_and_a_listed_model_is_applied(open_app):
    async with open_app(size=(80, 24)) as pilot:
        await pilot.press("f9")
        for spec, message in [
            ("nonsense:foo", "'nonsense:foo' is not a model spec"),
            ("anthropic:any", "needs ANTHROPIC_API_KEY"),
            ("gguf:missing.gguf", "There is no model file"),
        ]:
            await type_text(pilot, f"{spec}\n")
            await wait_for_text(pilot, message)
            assert pilot.app.services.settings.model == "builtin"
            await pilot.press("ctrl+u")
        await pilot.press("down", "enter")
        await wait_until(pilot, lambda: not isinstance(pilot.app.screen, ModelPicker))
        await wait_for_text(pilot, "F9 ◆ builtin:small")
