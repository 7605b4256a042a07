"""Render the matcher's parsed prompt."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from routelings.core.text import format_count, truncate_to_line
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt, ParsedSentence, SentenceStatus
from routelings.runner.events import ClassificationDetails
from routelings.views.formatting import get_label_style, render_plain

_MAX_EXAMPLES = 3
MAX_LABELS = 20
_STATUS_STYLES = {
    SentenceStatus.DESCRIPTION: "green",
    SentenceStatus.EXAMPLE: "cyan",
    SentenceStatus.EXCLUSION: "magenta",
    SentenceStatus.INSTRUCTION: "yellow",
}


def _render_label(entry: ParsedLabel) -> RenderableType:
    lines = (
        [render_plain(" · ".join(truncate_to_line(phrase, 200) for phrase in entry.phrases))] if entry.phrases else []
    )
    if entry.examples:
        examples = ", ".join(f"“{truncate_to_line(example, 60)}”" for example in entry.examples[:_MAX_EXAMPLES])
        ellipsis = ", …" if len(entry.examples) > _MAX_EXAMPLES else ""
        lines.append(render_plain(f"{format_count(len(entry.examples), 'example')}: {examples}{ellipsis}", "dim"))
    if entry.catch_all:
        lines.append(Text("the catch-all: applies when no label reaches the threshold", "italic"))
    if entry.exclusions:
        lines.append(render_plain(f"not for: {truncate_to_line(' · '.join(entry.exclusions), 200)}", "dim"))
    if not entry.is_described:
        lines.append(Text("no description found: only its name is matched", "yellow"))
    return Group(*lines)


def _render_sentences(sentences: Sequence[ParsedSentence]) -> RenderableType:
    """Render each sentence beside its status. Of a label's consecutive examples, only the first few are listed."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for (statuses, _), group in groupby(sentences, key=lambda sentence: (sentence.statuses, sentence.labels)):
        status_text = Text("\n").join(Text(status, _STATUS_STYLES[status]) for status in statuses)
        texts = [truncate_to_line(sentence.text, 200) for sentence in group]
        if statuses == (SentenceStatus.EXAMPLE,) and len(texts) > _MAX_EXAMPLES + 1:
            texts[_MAX_EXAMPLES:] = [f"… and {format_count(len(texts) - _MAX_EXAMPLES, 'more example')}"]
        for text in texts:
            table.add_row(status_text, render_plain(text))
    return table


def render_undescribed_labels(classifications: Iterable[ClassificationDetails]) -> list[RenderableType]:
    """Render a warning about the labels that the matcher found no description of, if there are any."""
    explanations = [choice.explanation for choice in classifications if choice.explanation]
    entries = (entry for explanation in explanations for entry in ParsedPrompt.from_json(explanation).labels)
    names = list(dict.fromkeys(entry.name for entry in entries if not entry.is_described))
    if not names:
        return []
    warning = (
        f"No description in the prompt for {truncate_to_line(', '.join(names), 200)}, so only the name is matched. "
        f'Add a line such as "{names[0]}: topic, topic".'
    )
    return [render_plain(warning, "yellow")]


def render_parsed_prompt(choice: ClassificationDetails) -> RenderableType:
    """Render one row per label, limited to the `MAX_LABELS` most probable, and then the sentences' statuses."""
    if choice.explanation is None:
        return Text("The matcher made no choice here, so it parsed no prompt.", "dim")
    parsed_prompt = ParsedPrompt.from_json(choice.explanation)
    entries = list(parsed_prompt.labels)
    hidden_count = len(entries) - MAX_LABELS
    if hidden_count > 0:
        entries = sorted(entries, key=lambda entry: -choice.probabilities.get(entry.label, 0))[:MAX_LABELS]
    table = Table.grid(padding=(0, 2))
    table.add_column(overflow="fold", max_width=24)
    table.add_column(overflow="fold")
    for entry in entries:
        table.add_row(render_plain(entry.name, get_label_style(entry.label, choice.options)), _render_label(entry))
    sentences = parsed_prompt.sentences
    note = "The matcher is not an LLM: it picks the most similar description. Only an LLM follows an instruction."
    if hidden_count > 0:
        hidden_labels = {entry.name for entry in parsed_prompt.labels} - {entry.name for entry in entries}
        sentences = tuple(sentence for sentence in sentences if not hidden_labels.intersection(sentence.labels))
        note = f"… and {format_count(hidden_count, 'more label')}. {note}"
    return Group(table, "", _render_sentences(sentences), Text(note, "dim"))
