"""Cases for counted.py with PyTorch's DataLoader."""
from counted import CASES, N, case, main, step
from torch.utils.data import DataLoader

CASES.clear()


@case()
def in_order():
    for _ in DataLoader(range(4 * N - 1), 4):  # the loop
        step()


@case()
def shuffled_without_the_last():
    for _ in enumerate(DataLoader(range(4 * N + 1), 4, shuffle=True, drop_last=True)):  # the loop
        step()


@case(total=105)
def with_workers_within_epochs():
    loader = DataLoader(range(4 * 21), 4, num_workers=1)
    for epoch in range(5):
        for _ in loader:  # the loop
            step(epoch)


main()
