"""Greenlets take turns on one C stack, so another's leavings lie above each one's first frame."""
import greenlet
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices())
hub = greenlet.getcurrent()


def allocate():
    while True:
        cl.Buffer(context, cl.mem_flags.READ_WRITE, 64).release()
        hub.switch()


def resume(task, c_frames):
    if c_frames:
        max([task], key=lambda task: resume(task, c_frames - 1))
    else:
        task.switch()


for first in range(6):
    task = greenlet.greenlet(allocate)
    for c_frames in [first, *range(9)]:
        resume(task, c_frames)
print("done")
