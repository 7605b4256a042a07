"""The same descriptions give the same parse and the same routes in every layout, in six domains."""

import json
import random

import pytest
from routelings.models.matcher.prompt_parser import parse_prompt
from routelings.models.matcher.scoring import LabelScorer
from routelings.models.matcher.single_label import choose_label

# domain -> label -> (topics, query). The last label of a domain is its catch-all.
DOMAINS = {
    "bank": {
        "cards": (["stolen wallet", "blocked PIN", "contactless limits"], "My PIN is blocked after three tries"),
        "loans": (["mortgages", "interest rates", "repayment plans"], "What rate would I get on a mortgage?"),
        "front_desk": ([], "Tell me a joke about penguins"),
    },
    "clinic": {
        "appointments": (["rescheduling", "doctor visits", "opening hours"], "Can I move my visit to Friday?"),
        "pharmacy": (["prescriptions", "dosage", "side effects"], "I need my prescription refilled"),
        "reception": ([], "Who won the football match?"),
    },
    "human resources": {
        "payroll": (["salary", "payslips", "tax forms"], "My salary was not paid this month"),
        "time-off": (["vacation days", "sick leave", "parental leave"], "How many vacation days do I have left?"),
        "generalist": ([], "Give me a recipe for pancakes"),
    },
    "shop": {
        "Shipping": (["late parcels", "tracking numbers", "couriers"], "My parcel has not arrived"),
        "Sizing": (["shoe sizes", "waist measurements", "tight clothes"], "Do these shoes run small?"),
        "Triage": ([], "What is the capital of Peru?"),
    },
    "software": {
        "BugReport": (["crashes", "stack traces", "error messages"], "The app crashes on start"),
        "AccessRequest": (["passwords", "locked accounts", "permissions"], "I forgot my password"),
        "Inbox": ([], "How do I grow tomatoes?"),
    },
    "city council": {
        "waste": (["bin collection", "recycling", "dumped rubbish"], "Nobody emptied my recycling bin"),
        "roads": (["potholes", "street lights", "traffic signals"], "There is a deep pothole on my street"),
        "switchboard": ([], "Recommend a good novel"),
    },
}


def join_topics(topics):
    return ", ".join(topics)


def format_bullets(topics, indent=""):
    return "".join(f"{indent}- {topic}\n" for topic in topics)


def format_lines(format_entry, header=""):
    return lambda entries: header + "\n".join(format_entry(*entry) for entry in entries)


def format_optional(template, topics, format_topics=join_topics):
    return template.format(format_topics(topics)) if topics else ""


LAYOUTS = {
    "colon": format_lines(
        lambda label, topics, excluded: f"{label}: {join_topics(topics)}{format_optional('. Not for {}.', excluded)}"
    ),
    "bold bullets": format_lines(
        lambda label, topics, excluded: f"* **{label}** — {join_topics(topics)}{format_optional(' (not {})', excluded)}"
    ),
    "prose": lambda entries: " ".join(
        f'Use "{label}" for {join_topics(topics)}{format_optional(", except {}", excluded)}.'
        for label, topics, excluded in entries
    ),
    "headings": format_lines(
        lambda label, topics, excluded: (
            f"## {label}\n### Use when\n{format_bullets(topics)}"
            + format_optional("### Do not use when\n{}", excluded, format_bullets)
        )
    ),
    "YAML": format_lines(
        lambda label, topics, excluded: (
            f"{label}:\n  covers:\n{format_bullets(topics, '    ')}"
            + format_optional("  exclude:\n{}", excluded, lambda topics: format_bullets(topics, "    "))
        )
    ),
    "table": format_lines(
        lambda label, topics, excluded: f"| {join_topics(excluded)} | `{label}` | {'<br>'.join(topics)} |",
        header="| Do not use when | Queue | Use when |\n|---|---|---|\n",
    ),
    "XML elements": format_lines(
        lambda label, topics, excluded: (
            f"<{label}>\n  <topics>{join_topics(topics)}</topics>\n"
            f"{format_optional('  <exclude>{}</exclude>', excluded)}</{label}>"
        )
    ),
    "XML attributes": format_lines(
        lambda label, topics, excluded: (
            f'<route exclude="{join_topics(excluded)}" name="{label}" description="{join_topics(topics)}"/>'
        )
    ),
    "JSON objects": lambda entries: json.dumps(
        [{"covers": topics, "not_for": excluded, "team": label} for label, topics, excluded in entries], indent=2
    ),
    "fenced JSON mapping": lambda entries: "```json\n{}\n```".format(
        json.dumps({label: {"exclude": excluded, "description": topics} for label, topics, excluded in entries})
    ),
    "Python dict": lambda entries: repr(
        {label: {"description": join_topics(topics), "excludes": excluded} for label, topics, excluded in entries}
    ),
}


def generate_entries(domain, seed):
    """Return (label, topics, exclusions) in a random order. A label excludes some of the other labels' topics."""
    generator = random.Random(f"{domain} {seed}")
    entries = []
    for label, (topics, _) in DOMAINS[domain].items():
        other_topics = [topic for others, _ in DOMAINS[domain].values() for topic in others if topic not in topics]
        excluded = generator.sample(other_topics, generator.randint(0, 2))
        entries.append((label, generator.sample(topics, len(topics)) or ["anything else"], excluded))
    generator.shuffle(entries)
    return entries


def parse_layout(layout, domain, entries):
    prompt = f"You route messages.\n\n{LAYOUTS[layout](entries)}\n\nExplain your reasoning briefly."
    return parse_prompt(prompt, list(DOMAINS[domain]))


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_parses_to_the_same_descriptions(layout, domain):
    for seed in range(4):
        entries = generate_entries(domain, seed)
        parsed_prompt = parse_layout(layout, domain, entries)
        assert {
            entry.label: (["anything else"] if entry.catch_all else []) + [*entry.phrases, "|", *entry.exclusions]
            for entry in parsed_prompt.labels
        } == {label: [*topics, "|", *excluded] for label, topics, excluded in entries}
        assert parsed_prompt.instruction_count == 2


@pytest.mark.slow
@pytest.mark.parametrize("domain", DOMAINS)
def test_every_layout_gives_the_same_routes(domain):
    for seed, layout in enumerate(LAYOUTS):
        scorer = LabelScorer(parse_layout(layout, domain, generate_entries(domain, seed)))
        routes = [choose_label(scorer, query).labels[0] for _, query in DOMAINS[domain].values()]
        assert routes == list(DOMAINS[domain]), layout
