"""A real llama.cpp server on loopback, with an API key, serving the small built-in model.

with run_llama_server() as server:
    environment = server.build_environment()
"""

import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple

KEY = "llama-key-90b3e57d1a6c4f28"


class LlamaServer(NamedTuple):
    url: str

    def build_environment(self):
        return {"ROUTELINGS_MODEL": "openai-chat:smollm2", "OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}


@contextmanager
def run_llama_server(max_tokens=64):
    command = [sys.executable, __file__, str(max_tokens)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), "the llama.cpp server did not start"
            yield LlamaServer(url)
        finally:
            process.kill()


def _serve_model(max_tokens):
    from routelings.models.local.llama import build_server_parameters
    from routelings.models.local.store import ensure_chat_model_file

    parameters = build_server_parameters(ensure_chat_model_file("builtin:small"))
    parameters.api_keys = [KEY]
    parameters.n_predict = max_tokens
    parameters.n_threads_http = 4
    parameters.sampling.temp = 0
    from xllamacpp import Server

    server = Server(parameters)
    print(server.listening_address, flush=True)
    sys.stdin.read()  # returns when the parent process exits


if __name__ == "__main__":
    _serve_model(int(sys.argv[1]))
