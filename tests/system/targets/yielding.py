"""Stays in one round of a loop, in which generators yield all the time."""
import json
import sys


def work():
    while True:
        sum(i for i in range(9))


print(json.dumps({"line": sys._getframe().f_lineno + 1}), flush=True)
for step in range(10):
    work()
