"""A thread allocates without the GIL, under a seccomp filter that kills for `process_vm_readv`."""
import ctypes
import platform
import struct
import threading

from opencl import context, create

CALL = {"x86_64": 310, "aarch64": 270}[platform.machine()]
LOAD, JUMP_IF_EQUAL, RETURN, KILL, ALLOW = 0x20, 0x15, 0x06, 0x80000000, 0x7FFF0000
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2

rules = [(LOAD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, CALL), (RETURN, 0, 0, KILL), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(rules), ctypes.addressof(code))) == 0


def work():
    create(context, 0, 64, None, None)


work()
thread = threading.Thread(target=work)
thread.start()
thread.join()
