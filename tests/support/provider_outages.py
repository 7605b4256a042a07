"""Provider outages on loopback."""

import socket
from contextlib import ExitStack, contextmanager

from tests.support.provider_mock import FaultResponse, ProviderMock

_FAULTS = {
    "429": FaultResponse(429, headers={"Retry-After": "50"}),
    "503": FaultResponse(503, headers={"Retry-After": "50"}),
    "no response": FaultResponse(hang=True),
    "web page": FaultResponse(headers={"Content-Type": "text/html"}, raw_body="<html>Log in</html>"),
    "unrelated JSON": FaultResponse(raw_body='{"status": "ok"}'),
}
OUTAGES = [*_FAULTS, "closed port", "full backlog"]


@contextmanager
def simulate_outage(outage, spec):
    """Yield the environment variables that point `spec` at a provider with this outage."""
    with ExitStack() as stack:
        mock = stack.enter_context(ProviderMock(lambda request: _FAULTS[outage]))
        if outage not in _FAULTS:
            listener = stack.enter_context(socket.socket())
            listener.bind(("127.0.0.1", 0))
            mock.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        if outage == "full backlog":  # further connection attempts time out
            listener.listen(0)
            for _ in range(3):
                client = stack.enter_context(socket.socket())
                client.setblocking(False)
                client.connect_ex(listener.getsockname())
        yield mock.build_environment(spec)
