"""The worker's entry point: redirects the standard streams, then imports the slow modules."""

import gc
import os
import pickle
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import BinaryIO

from routelings.runner.process import kill_process_tree


def _receive_messages(pipe: BinaryIO, inbox: SimpleQueue[bytes]) -> None:
    """Queue each message from `pipe`. EOF means that the front end has exited, so kill the worker's process tree."""
    try:
        with suppress(EOFError):
            while True:
                inbox.put(pickle.load(pipe))
    finally:
        kill_process_tree(os.getpid())


def _warm_up_matcher() -> None:
    from routelings.models.local.store import is_encoder_ready

    if is_encoder_ready():
        from routelings.models.matcher.background_topics import get_topic_vectors

        with suppress(Exception):  # the first request raises the same error and reports it
            get_topic_vectors()  # loads the encoder too


def main() -> None:
    input_pipe = os.fdopen(os.dup(0), "rb")
    output_pipe = os.fdopen(os.dup(1), "wb")
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_descriptor, 0)
    os.dup2(null_descriptor, 1)
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive_messages, args=(input_pipe, inbox), daemon=True).start()

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and the matrices are small
    gc.disable()  # imports create few reference cycles, so collection only slows them
    threading.Thread(target=_warm_up_matcher, daemon=True).start()
    from routelings.runner.server import WorkerServer

    gc.freeze()
    gc.enable()
    crash_log_descriptor = os.dup(2)
    os.dup2(null_descriptor, 2)
    WorkerServer(inbox, output_pipe, crash_log_descriptor).serve_forever()


if __name__ == "__main__":
    main()
