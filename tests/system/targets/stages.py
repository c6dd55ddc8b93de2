"""Two Python functions spend their steps in the same C function, beside idle memory."""
import hashlib

IDLE, DATA = bytearray(b"x") * (64 << 20), bytearray(b"y") * (4 << 20)


def sign():
    hashlib.md5(DATA)
    hashlib.md5(DATA)


def verify():
    hashlib.md5(DATA)


for _ in range(1_000_000):
    sign()
    verify()
