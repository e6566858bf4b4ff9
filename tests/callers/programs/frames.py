"""Allocates from many kinds of frame, and prints Python's own stack for each buffer's size."""
import asyncio
import ctypes
import json
import sys
import threading

from opencl import context, create, create_with_gil

stacks = []


def size():
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    with lock:
        stacks.append(stack)
        return len(stacks)


def plain():
    create(context, 0, size(), None, None)
    create_with_gil(context, 0, size(), None, None)


class Größe:
    def __init__(self):
        plain()

    @property
    def 大小(self):
        return [create(context, 0, size(), None, None) for _ in range(2)]


def generator():
    yield plain()
    try:
        raise ValueError
    except ValueError:
        yield create(context, 0, size(), None, None)


async def coroutine():
    await asyncio.sleep(0)
    plain()


def recurse(depth):
    return recurse(depth - 1) if depth else plain()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    create(context, 0, size(), None, None)
    return 0


def everything():
    # The interpreter specializes code that has run a few times.
    for _ in range(20):
        Größe().大小
        list(generator())
    asyncio.run(coroutine())
    recurse(100)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)
    # Each code object is freed before the next is made, which then takes its address.
    for cell in range(30):
        exec(compile("\n" * (cell % 3) + "plain()", f"/cells/🙂{cell // 6}.py", "exec"))
    exec(compile("x = 1\n" * 3000 + "\n" * 500 + "plain()", "/cells/long.py", "exec"))


lock = threading.Lock()
everything()
threads = [threading.Thread(target=everything) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps(stacks))
