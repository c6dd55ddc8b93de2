"""An OpenCL job that is healthy, starves its device, waits for it too often, or also sleeps.

At its end it prints the share of its time in which, by OpenCL's own events, the device was busy.
"""
import sys
import time

import numpy as np
import pyopencl as cl

mode, steps = sys.argv[1], int(sys.argv[2])
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
bend = cl.Program(context, """
kernel void bend(global float *u) { u[get_global_id(0)] = sin(u[get_global_id(0)]) + 1; }
""").build().bend
size, probe = 1 << 21, np.empty(16, np.float32)
field = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(size, np.float32))
busy_ns = 0


def advance(cells):
    global busy_ns
    event = bend(queue, (cells,), None, field)
    cl.enqueue_copy(queue, probe, field)
    busy_ns += event.profile.end - event.profile.start


def prepare():
    end = time.thread_time() + 0.04
    while time.thread_time() < end:
        sum(range(50000))


advance(size)
began, busy_ns = time.monotonic_ns(), 0
for step in range(steps):
    if mode == "starved":
        prepare()
    if mode == "sleepy":
        time.sleep(0.015)
    for _ in range(200 if mode == "chatty" else 1):
        advance(1024 if mode == "chatty" else size // 4 if mode == "starved" else size)
print(busy_ns / (time.monotonic_ns() - began))
