"""Cases for counted.py with progress bars."""
from counted import CASES, N, case, main, opaque, step
from tqdm import tqdm, trange

CASES.clear()


@case()
def over_range_from_ten():
    for _ in tqdm(range(10, N + 10)):  # the loop
        step()


@case()
def over_trange():
    for _ in trange(N):  # the loop
        step()


@case()
def disabled():
    for _ in tqdm([0] * N, disable=True):  # the loop
        step()


@case()
def within_enumerate():
    for _ in enumerate(tqdm([0] * N)):  # the loop
        step()


@case(limit=True)
def with_claimed_total():
    for _ in tqdm(opaque(N), total=N):  # the loop
        step()


@case()
def within_epochs():
    for epoch in tqdm(range(1, 4)):
        for _ in tqdm(range(N // 3)):  # the loop
            step(epoch)


main()
