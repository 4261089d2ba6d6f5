"""Python imports this before the probe. It brings about the fault that FAULT names, in rank 3's AllGather of 1 MiB."""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
import time
from typing import Any

FAULT = os.environ.get("FAULT", "")


def print_listeners() -> None:
    for name in os.listdir("/proc/self/fd"):
        try:
            held = socket.socket(fileno=int(name))
        except OSError:
            continue
        if held.family != socket.AF_UNIX and held.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            os.write(1, f"listening on {held.getsockname()[0]}\n".encode())
        held.detach()


def sabotage() -> None:
    import torch.distributed as dist

    gather = dist.all_gather_into_tensor

    def faulty(whole: Any, piece: Any) -> None:
        fault = FAULT if dist.get_rank() == 3 and whole.nbytes == 1 << 20 else ""
        if FAULT == "listeners" and whole.nbytes == 1 << 10:
            print_listeners()
        if fault == "raise":
            raise RuntimeError("a fault that the test asked for")
        if fault in ("kill", "stop"):
            os.kill(os.getpid(), signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
        gather(whole, piece)
        if fault == "corrupt":
            whole[12345] += 1

    dist.all_gather_into_tensor = faulty


if FAULT == "no-torch":
    sys.modules["torch"] = None  # type: ignore[assignment]
elif FAULT == "slow":
    time.sleep(20 * json.loads(os.environ["RINGTUNE_PROBE"])["node"])
elif FAULT:
    sabotage()
