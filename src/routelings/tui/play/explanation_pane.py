"""The pane that shows how the matcher parsed the prompt, or what a trained classifier weighed."""

from dataclasses import replace

from routelings.lab.playground.playground import Playground
from routelings.runner.events import ClassificationDetails
from routelings.tui.shell.rich_view import RichView
from routelings.views.explanation import render_trained_decision
from routelings.views.parsed_prompt import MAX_LABELS, render_parsed_prompt
from textual.containers import VerticalScroll


class ExplanationPane(VerticalScroll):
    def __init__(self) -> None:
        self._view = RichView()
        super().__init__(self._view, id="explain", classes="pane")
        self._rendered_prompt: object = None

    def show_explanation(
        self, playground: Playground, details: ClassificationDetails | None, probabilities: dict[str, float]
    ) -> None:
        """`details` and `probabilities` are those of the displayed route."""
        if playground.prompt_explanation.top_words is None and (details is None or details.top_words is None):
            self._show_parsed_prompt(playground, probabilities)
        else:
            self._rendered_prompt = None
            self._view.set_renderables(render_trained_decision(details))

    def _show_parsed_prompt(self, playground: Playground, probabilities: dict[str, float]) -> None:
        """If the router has more routes than the view lists, `probabilities` selects which ones it lists."""
        has_too_many_routes = len(playground.routes) > MAX_LABELS
        parsed_prompt = replace(
            playground.prompt_explanation, probabilities=probabilities if has_too_many_routes else {}
        )
        if parsed_prompt != self._rendered_prompt:
            self._rendered_prompt = parsed_prompt
            self._view.set_renderables(render_parsed_prompt(parsed_prompt))
