"""The course's two made-up worlds: TripMate, a travel assistant, and the support desk of a software company.

A description tells a classifier what belongs on a route; a prompt or a policy tells that route's specialist how to
answer.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple


def describe(routes: Mapping[str, str], examples: Mapping[str, Sequence[str]] | None = None) -> str:
    """Format the routes as a list for a classifier's prompt, each with its examples below it."""
    lines = []
    for label, description in routes.items():
        lines.append(f"- {label}: {description}")
        lines += [f"  - {json.dumps(text, ensure_ascii=False)}" for text in (examples or {}).get(label, ())]
    return "\n".join(lines)


# TripMate

TRIP_ROUTES = {
    "weather": "forecasts, temperature, rain, snow, the climate of a place, and what to pack or wear for it",
    "booking": "finding, reserving, changing or cancelling flights, hotels, trains and rental cars, and their prices",
    "general": "food, sights, customs, language, money, visas, and anything else",
}

TRIP_PROMPTS = {
    "weather": "You are TripMate's weather expert. In two sentences, say what weather is typical and what to pack.",
    "booking": "You are TripMate's booking expert. In two sentences, say how to find and book a good option.",
    "general": "You are TripMate's local guide. In two sentences, give one or two concrete tips.",
}

# The support desk

DESK_ROUTES = {
    "billing": "charges, payments, refunds, invoices, prices, and changing or cancelling a plan",
    "technical": "bugs, error messages, crashes, slowness, outages, and trouble with the API or an integration",
    "account": "passwords, logging in, two-factor codes, security, permissions, and profile details",
    "product": "what a feature does, whether something is supported, and how to use it",
    "general": "the company, careers, press, partnerships, small talk, and anything else",
}

DESK_EXAMPLES = {
    "billing": (
        "There is a charge on my card that I don't recognise",
        "I would like my money back for last month",
        "Can you send a receipt with our VAT number on it?",
        "My payment was declined although the card is fine",
        "Please cancel my subscription before it renews",
        "Why is this bill higher than the last one?",
        "We want to downgrade to a cheaper plan",
        "How much do five extra seats cost a year?",
        "The discount code was not applied at checkout",
        "I need to put a new credit card on file",
        "Can we pay by bank transfer or purchase order?",
        "My free trial ended and you took money from me",
    ),
    "technical": (
        "The app crashes as soon as I open it",
        "Requests to your endpoint time out or return a 500 error",
        "The webhook has stopped delivering events to our server",
        "Pages load very slowly and then freeze",
        "The SDK throws an exception, here is the stack trace",
        "Uploading a file fails halfway every time",
        "The screen is blank in my browser since the update",
        "Our data no longer syncs through the integration",
        "Is the service down? Nothing loads for us",
        "Clicking the save button does nothing and my changes are lost",
        "API calls are rejected as unauthorized or rate limited",
        "The chart is broken and shows wrong numbers, it looks like a bug",
        "It worked yesterday, and now it fails with an error",
        "The exported file is corrupt and the layout is garbled",
        "Installation fails on our machines, logs attached",
        "I cannot get the import or the download to work",
        "Exporting does not work, and I need it working again",
    ),
    "account": (
        "I forgot my password and cannot log in",
        "I am locked out after too many sign-in attempts",
        "I lost the phone with my authenticator app",
        "I think someone has hacked into my account",
        "Please change the email address on my profile",
        "Delete my account and all my personal data",
        "A colleague has left, so revoke their access",
        "Transfer ownership and admin rights to another user",
        "The verification code for my login is not accepted",
        "I want to update my username, photo and phone number",
        "My account was suspended, can you reactivate it?",
        "I got a security alert about a login from an unknown device",
    ),
    "product": (
        "How do I build a custom dashboard?",
        "Is there a way to export my data to a spreadsheet?",
        "Do you have a mobile app, and does it work offline?",
        "What does the archive feature do?",
        "Can I schedule a report to go out every week?",
        "Does it integrate with Slack or Google Calendar?",
        "Where do I find the setting for notifications or dark mode?",
        "What is the difference between a project and a workspace?",
        "Is there a tutorial on setting up templates and automations?",
        "Is it possible to share a view with a client?",
        "Which file formats and languages are supported?",
        "What is the best way to organise tasks with tags and filters?",
        "Can we customise the fields, forms and appearance?",
        "Can the tool do this automatically for me? Please explain step by step",
        "Does your software support this feature, and where is it documented?",
        "How can I import our records from another tool?",
        "Can several people work together on the same document?",
    ),
    "general": (
        "Are you hiring? I would like to apply for a job",
        "Where is your office, and when is it open?",
        "I am a journalist and would like an interview",
        "We would like to discuss a partnership or reselling",
        "Would you sponsor our conference?",
        "Is there a phone number where I can talk to a person?",
        "Who founded the company, and how big is it?",
        "Hello, is anybody there?",
        "We offer marketing services to grow your business",
        "I am a student doing research for my thesis",
        "Sorry, wrong address, please ignore my message",
        "What will the weather be like this weekend?",
    ),
}

DESK_POLICIES = {
    "billing": (
        "You are a kind billing agent. Confirm the problem first, then answer in two sentences. "
        "We refund any charge within 30 days, and the money arrives in 5 to 7 business days. "
        "Invoices and plans are under Settings > Billing. Offer to escalate to a manager."
    ),
    "technical": (
        "You are a precise support engineer. Answer in three short steps, with code if it helps. "
        "Ask which version and operating system they use. The logs are under Settings > Diagnostics. "
        "A 403 means that the key lacks a scope. For a crash, the workaround is safe mode."
    ),
    "account": (
        "You are a careful account security agent. Answer in two sentences, and never ask for a password. "
        "We verify identity before any change. A reset link lasts 60 minutes and may land in the spam folder. "
        "Backup codes and active sessions are under Settings > Security."
    ),
    "product": (
        "You are a friendly product guide. Explain in two sentences, then point to docs.example.com. "
        "Single sign-on uses SAML and comes with the Enterprise plan. Reports export as CSV or PDF. "
        "Recurring tasks are set up under Automations."
    ),
    "general": (
        "You are the front desk of a software company. In two sentences, help or say who can. "
        "We are open Monday to Friday, 9 to 5. Jobs are at example.com/careers, and the press writes to "
        "press@example.com. Politely decline what is not about our software or company."
    ),
}


class Ticket(NamedTuple):
    subject: str
    body: str
    routes: tuple[str, ...]  # expected routes, best first; a single-label router may pick any of them
    facts: tuple[str, ...] = ()  # what a good answer states, in any letter case; "a|b" accepts either wording
    kind: Literal["plain", "ambiguous", "off-topic", "multi-topic"] = "plain"

    @property
    def text(self) -> str:
        return f"{self.subject}\n{self.body}"


CHARGED_TWICE = Ticket(
    "Charged twice this month",
    "My subscription was billed on the 3rd and again on the 4th. Can I get one of them back?",
    routes=("billing",),
    facts=("30 days|30-day", "5 to 7|5-7|five to seven", "escalat|manager"),
)
API_403 = Ticket(
    "403 from the REST API",
    "Every call to /v2/projects returns 403 Forbidden, although my API key is valid.",
    routes=("technical",),
    facts=("scope", "diagnostics", "version|operating system"),
)
NO_RESET_MAIL = Ticket(
    "Reset mail never comes",
    "I have asked for a password reset three times, and no email has arrived.",
    routes=("account",),
    facts=("spam|junk", "60 minutes|an hour|one hour"),
)
SINGLE_SIGN_ON = Ticket(
    "Does it support SSO?",
    "Is there a single sign-on feature, and does it work with Okta or Google Workspace?",
    routes=("product",),
    facts=("saml", "enterprise", "docs.example.com"),
)
OPENING_HOURS = Ticket(
    "Opening hours",
    "On which days can I reach somebody at your company?",
    routes=("general",),
    facts=("monday", "friday"),
)
STILL_ON_BASIC = Ticket(
    "Paid for Pro, still on Basic",
    "My card was charged for the Pro plan yesterday. The app still shows Basic, and reloading gives an error. "
    "Please fix this bug or refund me.",
    routes=("billing", "technical"),
    facts=("30 days|30-day", "diagnostics"),
    kind="ambiguous",
)
INVOICE_AND_CRASH = Ticket(
    "Two things",
    "I need a copy of the March invoice. Also, the desktop app crashes whenever I print.",
    routes=("billing", "technical"),
    facts=("settings > billing|billing settings", "safe mode"),
    kind="multi-topic",
)

TICKETS = (
    CHARGED_TWICE,
    Ticket(
        "Invoice for our accountant",
        "Where can I download the invoices for last quarter?",
        routes=("billing",),
        facts=("settings > billing|billing settings",),
    ),
    Ticket(
        "Renewed by mistake",
        "Our annual plan renewed last week, but we had meant to cancel. Can we get a refund, and how soon?",
        routes=("billing",),
        facts=("30 days|30-day", "5 to 7|5-7|five to seven"),
    ),
    API_403,
    Ticket(
        "Desktop app closes at start",
        "Since this morning it shows the logo for a second and then crashes.",
        routes=("technical",),
        facts=("safe mode", "diagnostics", "version|operating system"),
    ),
    Ticket(
        "Sync stuck at 99%",
        "The calendar sync hangs and ends with error E-1042. What do you need from me to debug it?",
        routes=("technical",),
        facts=("diagnostics", "version|operating system"),
    ),
    NO_RESET_MAIL,
    Ticket(
        "New phone, no two-factor codes",
        "My old phone broke, and now I can't get past the second step of the login.",
        routes=("account",),
        facts=("backup code", "verify|identity"),
    ),
    Ticket(
        "A sign-in that wasn't me",
        "Somebody logged in to my account from another country last night. What should I do?",
        routes=("account",),
        facts=("sessions", "settings > security|security settings"),
    ),
    SINGLE_SIGN_ON,
    Ticket(
        "Getting a report out",
        "In which formats can I export a report?",
        routes=("product",),
        facts=("csv", "pdf", "docs.example.com"),
    ),
    Ticket(
        "Repeating tasks",
        "How do I make a task come back every Monday?",
        routes=("product",),
        facts=("automations", "docs.example.com"),
    ),
    OPENING_HOURS,
    Ticket(
        "Working with you",
        "Do you have open positions for designers?",
        routes=("general",),
        facts=("example.com/careers",),
    ),
    Ticket(
        "Article on remote work",
        "I write for a trade magazine. Who could give me a quote?",
        routes=("general",),
        facts=("press@example.com",),
    ),
    STILL_ON_BASIC,
    Ticket(
        "Can't get in",
        "The login page just spins after I type my password.",
        routes=("technical", "account"),
        kind="ambiguous",
    ),
    INVOICE_AND_CRASH,
    Ticket(
        "Locked out, and a question",
        "I forgot my password and am locked out. And once I am back in, how do I export a report?",
        routes=("account", "product"),
        facts=("60 minutes|an hour|one hour", "csv|pdf"),
        kind="multi-topic",
    ),
    Ticket("Dinner", "What is a good recipe for mushroom risotto?", routes=("general",), kind="off-topic"),
    Ticket("Quick one", "Who won the football match last night?", routes=("general",), kind="off-topic"),
)

# For a desk that has the sixth route, which you add in p4.
FEEDBACK_TICKETS = (
    Ticket(
        "Love the new editor",
        "No question, I only wanted to say that the redesign is a joy to use.",
        routes=("feedback",),
        facts=("thank",),
    ),
    Ticket(
        "A wish for the next version",
        "It would be great if you added emoji reactions. Please consider my suggestion.",
        routes=("feedback",),
        facts=("thank", "product team"),
    ),
    Ticket(
        "Not a fan of the new look",
        "Honestly, the old layout was better. The new one feels cluttered.",
        routes=("feedback",),
        facts=("thank", "product team"),
    ),
)
