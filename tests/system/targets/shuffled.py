"""Mini-batch training over a file, in a shuffled order that is the same in each epoch.

usage: shuffled.py FILE pread|mmap EPOCHS [self]
With `self` it prefetches for itself. At its end it prints each step's start and its records.
"""
import hashlib
import json
import mmap
import os
import random
import sys
import time

RECORD, BATCH, AHEAD = 64 << 10, 32, 8

path, method, epochs = sys.argv[1], sys.argv[2], int(sys.argv[3])
fd = os.open(path, os.O_RDONLY)
data = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
offsets = list(range(0, len(data), RECORD))
random.Random(1).shuffle(offsets)
batches = [offsets[i:i + BATCH] for i in range(0, len(offsets), BATCH)]
steps = []


def load(offset):
    return os.pread(fd, RECORD, offset) if method == "pread" else data[offset:offset + RECORD]


def learn(records):
    return hashlib.pbkdf2_hmac("sha1", records[0][:64], records[-1][:64], 30000)


for epoch in range(epochs):
    data.madvise(mmap.MADV_DONTNEED)  # as happens by itself to a file that is larger than memory
    for number, batch in enumerate(batches):
        steps.append((time.monotonic_ns(), epoch, batch))
        for ahead in batches[(number + AHEAD) % len(batches)] if sys.argv[4:] else []:
            os.posix_fadvise(fd, ahead, RECORD, os.POSIX_FADV_WILLNEED)
        learn([load(offset) for offset in batch])
json.dump({"record": RECORD, "steps": steps}, sys.stdout)
