"""Loaded into every process that the tests start: block, and record, any try to reach another host."""

import atexit
import gc
import os
import sys

LOCAL = (None, "", "127.0.0.1", "::1", "localhost")


def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOCAL:
        with open(os.environ["OUTBOUND_LOG"], "a") as log:  # noqa: PTH123
            print(event, host, sys.argv, file=log)
        raise OSError("The tests allow loopback only")


sys.addaudithook(guard)

# As `spi` does for itself. DVC's and MLflow's commands then start and end sooner.
gc.set_threshold(200_000)


@atexit.register
def skip_last_collection():
    if "triton" not in sys.modules:
        gc.freeze()
