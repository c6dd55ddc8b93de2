"""Steps that take three parts of heavy() and one of light(). Each begins by printing the time."""
import time

STEPS = 1_000_000


def heavy():
    for _ in range(300_000):
        pass


def light():
    for _ in range(100_000):
        pass


class Model:
    def advance(self):
        heavy()
        light()


def main():
    model = Model()
    for _ in range(STEPS):  # the loop
        print(time.monotonic_ns(), flush=True)
        model.advance()  # the line


main()
