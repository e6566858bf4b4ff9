"""Daemon threads allocate while the main thread shuts Python down, and so does a finalizer."""
import threading

from opencl import context, create, release


def churn(depth, started):
    if depth:
        return churn(depth - 1, started)
    while True:
        release(create(context, 0, 64, None, None))
        started.set()


class Late:
    def __del__(self, create=create, context=context):
        create(context, 0, 4242, None, None)


late = Late()
for _ in range(4):
    started = threading.Event()
    threading.Thread(target=churn, args=(40, started), daemon=True).start()
    started.wait()
