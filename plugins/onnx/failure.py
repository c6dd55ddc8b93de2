# SPDX-License-Identifier: MIT
"""Errors for the user, worded as phasectl words its own."""
import sys


class Failure(Exception):
    """The message names the cause and the remedy."""


class Misuse(Failure):
    """Of the command line."""


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


def warn(text: str) -> None:
    print(f"phasectl: {printable(text)}", file=sys.stderr)
