"""Tokens per second of the built-in chat model, against transformers with torch on the same weights.

torch is no dependency of routelings. Install `torch` and `transformers` in an environment of their own, and give its
Python as the argument or in ROUTELINGS_BENCH_TORCH.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from statistics import median

from pydantic_ai import Agent
from routelings.models.local.cache import bypass_completion_cache
from routelings.models.local.catalog import CHAT_MODELS
from routelings.models.local.store import ensure_chat_model_file
from routelings.models.registry import build_model

from benchmarks.figures import Measurement, print_report

MODEL = CHAT_MODELS["builtin"]
MAX_TOKENS = 64
INSTRUCTIONS = "You are a travel guide. Answer at length."
QUESTIONS = ("What should I see in Lisbon?", "How do I get around Japan by train?", "What should I pack for Iceland?")

# The first question is asked twice, to warm up.
TORCH_SCRIPT = """
import json, statistics, sys, time, torch
from transformers import AutoModelForCausalLM, AutoTokenizer

repo, revision, tokens, instructions, questions = json.load(sys.stdin)
tokenizer = AutoTokenizer.from_pretrained(repo, revision=revision)
speeds = {}
for dtype in ("float32", "bfloat16"):
    model = AutoModelForCausalLM.from_pretrained(repo, revision=revision, dtype=getattr(torch, dtype))
    rates = []
    for question in questions[:1] + questions:
        start = time.perf_counter()
        chat = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        output = model.generate(**prompt, max_new_tokens=tokens, do_sample=False)
        rates.append((output.shape[1] - prompt["input_ids"].shape[1]) / (time.perf_counter() - start))
    speeds[dtype] = statistics.median(rates[1:])
print(json.dumps(speeds))
"""


def run_benchmark(torch_python: str | None = None) -> Iterable[Measurement]:
    speed = _measure_tokens_per_second()
    yield Measurement(f"Text from {MODEL.name}, whole requests of up to {MAX_TOKENS} tokens", f"{speed:.1f} tokens/s")
    if not (torch_python := torch_python or os.environ.get("ROUTELINGS_BENCH_TORCH")):
        yield Measurement(
            "Text speed against transformers with torch", "not measured: set ROUTELINGS_BENCH_TORCH", "4x or more"
        )
        return
    task = json.dumps([MODEL.repo_id, MODEL.revision, MAX_TOKENS, INSTRUCTIONS, QUESTIONS])
    speeds = json.loads(subprocess.check_output([torch_python, "-c", TORCH_SCRIPT], input=task, text=True))
    for dtype, torch_speed in speeds.items():
        value = f"{speed / torch_speed:.1f}x ({torch_speed:.1f} tokens/s)"
        yield Measurement(
            f"Text speed against transformers with torch in {dtype}", value, "4x or more", speed >= 4 * torch_speed
        )


def _measure_tokens_per_second() -> float:
    # Load it as a plain GGUF file, which disables the early stop for long answers.
    agent = Agent(build_model(f"gguf:{ensure_chat_model_file('builtin')}"), instructions=INSTRUCTIONS)
    rates = []
    with bypass_completion_cache():
        for question in QUESTIONS[:1] + QUESTIONS:
            start = time.perf_counter()
            result = agent.run_sync(question, model_settings={"max_tokens": MAX_TOKENS})
            rates.append(result.usage.output_tokens / (time.perf_counter() - start))
    return median(rates[1:])


if __name__ == "__main__":
    print_report(run_benchmark(*sys.argv[1:2]))
