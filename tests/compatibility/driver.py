"""Runs commands in a workspace against a mock provider. The recorder and the tests both use it."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.provider_mock import FaultResponse

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = FIXTURES / "0.1.0"
MODEL = "openai-chat:gpt-4o-mini"
JUDGE = "openai-chat:gpt-4o"
ROUTES_BY_KEYWORD = {"courier": "shipping", "parcel": "shipping", "crash": "technical", "error": "technical"}
TRIAGE_SCHEMA = {
    "properties": {
        "reasoning": {"type": "string"},
        "route": {"enum": ["billing", "technical", "shipping"], "type": "string"},
    },
    "required": ["reasoning", "route"],
    "title": "Triage",
    "type": "object",
}


def copy_fixtures(source, destination):
    """Copy a directory. A name that starts with `dot-` gets its dot back: git would ignore `.routelings/`."""
    for path in filter(Path.is_file, source.rglob("*")):
        parts = [f".{part[4:]}" if part.startswith("dot-") else part for part in path.relative_to(source).parts]
        target = destination.joinpath(*parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)


class CommandDriver:
    """`run_command(arguments)` runs routelings in `root`, and returns its exit status and its standard output."""

    def __init__(self, root, provider, run_command, environment=None):
        self.root = root
        self.provider = provider
        self.routes_by_keyword = dict(ROUTES_BY_KEYWORD)
        self._run_command = run_command
        self._environment = environment
        self._request_limit = None
        provider.responder = self._build_reply
        copy_fixtures(FIXTURES / "inputs", root)
        (root / ".env").write_text(
            "".join(f"{name}={value}\n" for name, value in provider.build_environment(MODEL).items())
        )

    def _build_reply(self, request):
        if self._request_limit is not None and len(self.provider.requests) > self._request_limit:
            return FaultResponse(401)
        schema = request.schema or next(iter(request.tools.values()), None)
        if schema is None:
            return "An answer."
        if "score" in schema["properties"]:
            return {"reason": "It is polite.", "pass": True, "score": 0.75}
        if "route" not in schema["properties"]:
            return None
        query = json.dumps(request.body["messages"][-1])
        route = next((route for keyword, route in self.routes_by_keyword.items() if keyword in query), "billing")
        return {"reasoning": "By keyword.", "route": route}

    def run_json_command(self, *arguments, status=0, request_limit=None):
        """Return the `--json` document. The provider refuses every request after the next `request_limit`."""
        self.provider.requests.clear()
        self._request_limit = request_limit
        actual_status, output = self._run_command([*arguments, "--json"])
        assert actual_status == status, f"{arguments} exited with {actual_status}, expected {status}: {output}"
        return json.loads(output)

    def read_first_document(self, *arguments):
        """Like `run_json_command`, for a command that never exits."""
        command = [sys.executable, "-P", "-m", "routelings", *arguments, "--json"]
        with subprocess.Popen(command, cwd=self.root, env=self._environment, stdout=subprocess.PIPE) as process:
            try:
                return json.loads(process.stdout.readline())
            finally:
                process.terminate()

    def compute_journal_names(self):
        """The names that 0.1.0 gives the journals of `eval` and `bench` for helpdesk.py on sample.csv.

        They depend on the router's absolute path and the provider's address, so no fixture can carry them. The recorder
        asserts that this function agrees with the released code.
        """

        def compute_digest(*parts):
            return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]

        router = self.root / "helpdesk.py"
        files = {str(router): hashlib.sha256(router.read_bytes()).hexdigest()}
        models = [compute_digest(MODEL, f"{self.provider.url}/v1")] * 3  # model, small_model and the request's model
        rows = [line.split(",") for line in (self.root / "sample.csv").read_text().splitlines()[1:]]
        texts = [row[0] for row in rows]
        instructions = router.read_text().split('"""')[1]
        fingerprint = compute_digest(files, models, [f"{instructions}{texts[0]}{TRIAGE_SCHEMA}"])
        labels = [[row[1]] for row in rows]
        return {
            "eval": compute_digest("eval", fingerprint, "first route", texts, labels),
            "bench": compute_digest("bench", fingerprint, texts),
        }
