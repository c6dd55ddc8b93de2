"""Loops whose counts are known. Each case calls step() once a round, which holds in two of them.

At each hold it prints what a watcher should find, and spins until it is sent a line. The first
line of a case that ends in "# the loop" is the level that is meant.
"""
import contextlib
import inspect
import itertools
import json
import select
import sys

# 3.11 reads all of a function again after eight jumps back, which a watchpoint would count.
HOLDS = (23, 103)
CASES = []
N = 120
steps = 0
truth = {}


def hold(**facts):
    print(json.dumps(facts), flush=True)
    (poll := select.poll()).register(sys.stdin)
    while not poll.poll(0): pass  # noqa: E701
    sys.stdin.readline()


def step(*values):
    global steps
    steps += 1
    if steps in HOLDS:
        hold(**truth, steps=steps)


def case(total=N, limit=False, count="from start", epoch=False, earlier=0, since=(3, 9)):
    def add(function):
        lines, first = inspect.getsourcelines(function)
        line = first + next(i for i, text in enumerate(lines) if text.endswith("# the loop\n"))
        if sys.version_info >= since:
            CASES.append((function, dict(name=function.__name__, line=line, total=total,
                                         limit=limit, count=count, epoch=epoch, earlier=earlier)))
    return add


def each(items):
    for item in items:
        yield item


def opaque(n):
    return itertools.repeat(0, n)


class Model:
    limit = N

    def __init__(self):
        self.first = 7
        self.done = 0

    def advance(self):
        step()
        self.done += 1


@case()
def over_range():
    for i in range(N):  # the loop
        step(i)


@case(epoch=True)
def over_range_from_one():
    for epoch in range(1, N + 1):  # the loop
        step(epoch)


@case()
def over_range_from_attribute(model=Model()):
    for _ in range(model.first, model.first + 3 * N, 3):  # the loop
        step()


@case()
def over_range_downwards():
    for _ in range(N, 0, -1):  # the loop
        step()


@case()
def over_range_in_variable():
    numbers = range(50, 50 + N)
    for _ in numbers:  # the loop
        step()


@case()
def over_list_of_pairs():
    for a, b in [(1, 2)] * N:  # the loop
        step(a, b)


@case()
def over_tuple():
    for _ in (0,) * N:  # the loop
        step()


@case()
def over_string():
    for _ in "x" * N:  # the loop
        step()


@case()
def over_reversed():
    for _ in reversed([0] * N):  # the loop
        step()


@case()
def over_dict():
    for key, value in dict.fromkeys(range(N)).items():  # the loop
        step(key, value)


@case()
def over_set():
    for _ in set(range(N)):  # the loop
        step()


@case()
def over_enumerate_from_one():
    for number, item in enumerate([0] * N, start=1):  # the loop
        step(number, item)


@case(total=0)
def over_enumerate_of_unknown():
    for number, item in enumerate(opaque(N), 5):  # the loop
        step(number, item)


@case()
def over_zip():
    for a, b in zip(range(5, 500), [0] * N):  # the loop
        step(a, b)


@case(limit=True, total=500)
def over_zip_with_unknown():
    for a, b in zip(opaque(N), range(500)):  # the loop
        step(a, b)


@case()
def over_zip_in_groups():
    for _ in zip(*[iter([0] * 3 * N)] * 3):  # the loop
        step()


@case()
def over_map():
    for _ in map(str, range(N)):  # the loop
        step()


@case(total=0, limit=True)
def over_count():
    for i in itertools.count():  # the loop
        step()
        if i == N:
            break


@case()
def over_generator():
    for _ in each(range(9, 9 + N)):  # the loop
        step()


@case()
def over_generator_of_two_loops():
    for _ in ((i, j) for i in range(N // 4) for j in range(4)):  # the loop
        step()


@case(count=None)
def over_generator_that_filters():
    for _ in (i for i in range(2 * N) if i % 2):  # the loop
        step()


@case(count=None)
def over_generator_that_yields_before_its_loop():
    def items():
        yield 0
        for i in range(N):
            yield i

    for _ in items():  # the loop
        step()


@case(count=None)
def over_unknown():
    for _ in opaque(N):  # the loop
        step()


@case()
def in_comprehension():
    return 1, iter(()), [step(i) for i in range(N)]  # the loop


@case(limit=True)
def with_return():
    for i in range(N):  # the loop
        step()
        if i > N:
            return


@case()
def with_assert_and_handler():
    for i in range(N):  # the loop
        assert i >= 0
        try:
            step()
            raise KeyError
        except KeyError:
            pass


@case()
def within_blocks():
    class Failure(Exception):
        pass

    with open(__file__) as file, contextlib.nullcontext():
        try:
            raise Failure
        except Failure:
            for _ in range(N):  # the loop
                step(file)


@case()
def within_loop_that_never_repeats():
    for _ in range(1000):
        for _ in range(N):  # the loop
            step()
        break


@case()
def within_two_loops():
    def train():
        for _ in [0] * 10:  # the loop
            step()

    for _ in range(3):
        for _ in range(N // 30):
            train()


@case(count="of this entry")
def within_unknown():
    for _ in opaque(1):
        for _ in range(N):  # the loop
            step()


@case(count="of this entry")
def within_branch():
    for i in range(3):
        if i == 1:
            for _ in range(N):  # the loop
                step()


@case(count="of this entry")
def within_triangle():
    for i in range(N, N + 3):
        for _ in range(i):  # the loop
            step()


@case()
def while_local():
    i = 0
    while i < N:  # the loop
        step()
        i += 1


@case()
def while_local_moved_first(n=2 * N):
    i = 2
    while n >= i:  # the loop
        i = i + 2
        step()


@case()
def while_downwards():
    left = 120
    while left > 0:  # the loop
        step()
        left -= 1


@case()
def while_with_continue():
    i = 0
    while i < N:  # the loop
        i += 1
        step()
        if i % 2:
            continue
        str(i)


@case(epoch=True)
def while_global():
    global epoch
    epoch = 0
    while epoch < N:  # the loop
        step()
        epoch += 1


@case()
def while_cell():
    i = 0
    while i < N:  # the loop
        step(lambda: i)
        i += 1


@case()
def while_attribute(model=Model()):
    model.done = 1
    while model.done <= model.limit:  # the loop
        step()
        model.done += 1


@case(total=N + 50, earlier=50)
def while_attribute_of_resumed_job(model=Model()):
    vars(model).update(done=50)
    while model.done < N + 50:  # the loop
        model.advance()


@case()
def while_length():
    results = []
    while len(results) < N:  # the loop
        step()
        results.append(0)


@case()
def while_time(dt=0.125):
    t = 0.0
    while t < N * dt:  # the loop
        step()
        t += dt


@case(limit=True)
def while_not_converged(error=1):
    i = 0
    while error > 0 and i < N:  # the loop
        step()
        i += 1


@case(total=0)
def while_counted_aside():
    rounds, error = 0, 1
    rounds = 0
    while error > 0.5 ** N:  # the loop
        step(rounds)
        error /= 2
        rounds += 1


@case(limit=True, since=(3, 10))  # in 3.9 no instruction has the line of a `while True`
def while_true():
    i = 0
    while True:  # the loop
        step()
        i += 1
        if i == N:
            break
        if i % 2:
            continue
        str(i)


@case(count=None)
def while_moved_now_and_then():
    i = 0
    while i < N // 2:  # the loop
        step()
        if steps % 2:
            i += 1


@case()
def while_within_while():
    i = 0
    while i < N // 10:
        j = 0
        while j < 10:  # the loop
            step()
            j += 1
        i += 1


@case(limit=True, since=(3, 10))
def driver_of_reverse_communication(limit=N):
    def solver(calls=itertools.count(1)):
        return next(calls) // 3

    done = limit
    while True:  # the loop
        before = done
        done = solver()
        if done > before:
            step()
        if steps == N:
            break
    if done == limit:
        str(done)


@case()
def within_handled_block():
    try:
        for _ in range(N):  # the loop
            with contextlib.suppress(KeyError):
                step()
    finally:
        str(N)


def run(case):
    global steps, truth
    function, truth = case
    steps = 0
    function()


def main():
    list(map(run, CASES))  # no loop of Python's may stand around a case


if __name__ == "__main__":
    main()
