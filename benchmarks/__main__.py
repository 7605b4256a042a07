"""`python -m benchmarks [NAME...]`: the tables of docs/performance.md, each measured in a process of its own."""

import os
import platform
import subprocess
import sys

NAMES = (
    "first_run",
    "course_speed",
    "text_speed",
    "app_speed",
    "play_speed",
    "other_speed",
    "matcher_accuracy",
    "ticket_robustness",
    "encoder_accuracy",
    "encoder_conversion",
    "public_sets",
    "trained_accuracy",
    "trained_speed",
    "example_choice",
    "labeling",
    "exported_speed",
    "eval_speed",
    "data_reading",
)

# Some benchmarks run make themselves, and the ARGS of `make benchmarks` must not reach it.
environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "ARGS")}

print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True, env=environment)
