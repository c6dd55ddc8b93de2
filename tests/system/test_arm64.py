"""The arm64 decoder against objdump, on every instruction of real libraries."""
import collections
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

OBJDUMP = "aarch64-linux-gnu-objdump"
LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
SOURCES = [f"-I{ROOT}/lib",
           *(ROOT / f"lib/arch/arm64/{name}.c" for name in ("a64", "access", "integer", "vector"))]
NEXT, JUMP, BRANCH, CALL, SYSCALL, AWAY, INDIRECT = range(7)
SP, ZERO, PC = 31, 32, 33
VECTOR_BYTES = 32
MASK = 2**64 - 1
SIZES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
VALUES = [random.Random(n).getrandbits(64) for n in range(32)] + [0, 0]
KERNELS = "".join(
    f"void {name}{i}({t} *restrict a, const {u} *b, const int *k, long n)"
    f"{{ for (long i = 0; i < n; i++) {body}; }}\n"
    for i, (t, u) in enumerate([("double", "double"), ("float", "short"), ("long", "int"),
                                ("char", "char"), ("short", "long")])
    for name, body in [("add", "a[i] += b[i] * 3"), ("pair", "a[i] = b[2 * i] + b[2 * i + 1]"),
                       ("gather", "a[i] = b[k[i]]"), ("some", "if (k[i]) a[i] = b[i]")])

Decoded = collections.namedtuple(
    "Decoded", "valid flow target written flags accesses read write size base constant index shift "
    "extend computes narrow operation result x y_constant y_index y_shift y_extend")

pytestmark = pytest.mark.skipif(not shutil.which(OBJDUMP), reason=f"there is no {OBJDUMP}")


def register(name):
    if name in ("sp", "wsp"):
        return SP
    if name in ("xzr", "wzr"):
        return ZERO
    return int(name[1:]) if re.fullmatch(r"[xw]\d+", name) else None


def signed(value, bits):
    value &= 2**bits - 1
    return value - (value >> bits - 1 << bits)


def value_of(operand, modifier=""):
    """Of an operand as objdump prints it, with the shift or extension that follows it."""
    bits = 32 if operand[0] == "w" else 64
    value = int(operand[1:], 0) if operand[0] == "#" else VALUES[register(operand)] % 2**bits
    kind, _, amount = modifier.partition(" #")
    if kind in ("lsr", "asr", "ror"):
        return None
    if kind[1:3] == "xt":
        width = 8 * SIZES[kind[3]]
        value = signed(value, width) if kind[0] == "s" else value % 2**width
    return value << int(amount or "0")


def decoded_value(constant, index, shift, extend):
    value = VALUES[index]
    return ([value, value % 2**32, signed(value, 32)][extend] << shift) + constant


def expected_flow(name):
    if name.startswith(("b.", "cb", "tbz", "tbnz")):
        return BRANCH
    for flow, pattern in [(JUMP, "b"), (CALL, r"bl(r(a[ab]z?)?)?"), (SYSCALL, "svc"),
                          (AWAY, r"ret(a[ab])?|brk|hlt"), (INDIRECT, r"br(a[ab]z?)?")]:
        if re.fullmatch(pattern, name):
            return flow
    return NEXT


def check_flow(address, name, operands, ours):
    assert ours.flow == expected_flow(name)
    if ours.flow in (JUMP, BRANCH) or name == "bl":
        assert address + ours.target == int(operands[-1], 16)


def check_written(name, operands, ours):
    """It may take more to be changed, but never less."""
    first = register(operands[0]) if operands else None
    reads_only = re.match(r"st(?!l?x[rp])|cm[pn]|ccm|tst|cb|tb|br|blr|ret|while|cterm", name)
    changed = [] if reads_only or first is None else [first]
    if re.match(r"ld(n?p|a?xp)|swp|ld(add|clr|eor|set|[su]m)", name):
        changed = [register(operands[1])] + ([first] if re.match(r"ld(n|a?x)?p", name) else [])
    for number in changed:
        assert number in (None, ZERO) or ours.written >> number & 1
    if re.fullmatch(r"f?c?cm[pn]e?|tst|(add|sub|and|bic|adc|sbc|neg)s|while..|ptest", name):
        assert ours.flags


def check_access(name, operands, ours):
    at = next((i for i, operand in enumerate(operands) if operand[0] == "["), None)
    if at is None:
        assert not ours.accesses or name.startswith("ldr") or name == "dc"
        return
    base, *rest = operands[at].strip("[]!").split(", ")
    if operands[at].endswith("!") or at + 1 < len(operands):
        assert ours.written >> register(base) & 1
    if re.match(r"prf|ldg|stz?2?g|adr", name) or re.search(r"\bz\d", operands[at]):
        assert not ours.accesses or name.startswith("st")
        return

    assert ours.accesses and ours.base == register(base)
    if re.match(r"cas|swp|(ld|st)(add|clr|eor|set|[su]m)", name):
        assert ours.read and ours.write
    else:
        assert (ours.read, ours.write) == (name.startswith("ld"), name.startswith("st"))
    offset = decoded_value(ours.constant, ours.index, ours.shift, ours.extend)
    if rest[1:] == ["mul vl"]:
        lane = re.search(r"\.([bhsd])", operands[0])
        whole = VECTOR_BYTES // 8 if operands[0][0] == "p" else VECTOR_BYTES
        assert offset == int(rest[0][1:]) * (
            whole * SIZES[name[-1]] // SIZES[lane[1]] if lane else whole)
    else:
        assert offset & MASK == (value_of(*rest) & MASK if rest else 0)
    if match := re.fullmatch(r"(?:ld|st)(?:u?r|(p))s?([bhw])?", name):
        if operands[0][0] in SIZES:
            assert ours.size == SIZES[match[2] or operands[0][0]] * (2 if match[1] else 1)


def compute(operation, x, y, bits):
    return [lambda: x + y, lambda: x - y, lambda: x * y, lambda: x & y, lambda: x | y,
            lambda: x ^ y, lambda: x << y % bits, lambda: x % 2**bits >> y % bits,
            lambda: signed(x, bits) >> y % bits, lambda: signed(x, 32)][operation]() % 2**bits


def check_operation(name, operands, ours):
    """Where it claims to know a result, on registers with random values."""
    names = ["add", "sub", "mul", "and", "orr", "eor", "lsl", "lsr", "asr", "sxtw"]
    name = name.removesuffix("s")
    if not ours.computes or name not in [*names, "mov"]:
        return
    bits = 32 if operands[0][0] == "w" else 64
    if name == "mov":
        operands, name = [operands[0], "xzr", operands[1]], "add"
    y = value_of(*operands[2:]) if operands[2:] else 0
    assert y is not None and ours.result == register(operands[0])
    assert compute(names.index(name), value_of(operands[1]), y, bits) == compute(
        ours.operation, VALUES[ours.x],
        decoded_value(ours.y_constant, ours.y_index, ours.y_shift, ours.y_extend),
        32 if ours.narrow else 64)


def compare(decoder, file):
    """Returns the mnemonics that were met. Each distinct word is checked once."""
    listing = subprocess.check_output([OBJDUMP, "-d", file], text=True)
    lines = {word: (int(address, 16), name, text.strip()) for address, word, name, text in
             re.findall(r"^ *(\w+):\t(\w{8}) \t([a-z][\w.]*)(.*?)(?://|<|$)", listing, re.M)
             if name != "udf"}
    output = subprocess.check_output([decoder], input="\n".join(lines), text=True).splitlines()
    wrong = {}
    for (address, name, text), line in zip(lines.values(), output, strict=True):
        ours = Decoded(*map(int, line.split()))
        operands = re.findall(r"\[.*?\]!?|\{.*?\}(?:\[\d+\])?|[^, ][^,]*", text)
        try:
            assert ours.valid
            check_flow(address, name, operands, ours)
            check_written(name, operands, ours)
            check_access(name, operands, ours)
            check_operation(name, operands, ours)
        except AssertionError:
            wrong[name] = f"{text}: {line}"
    assert not wrong, "\n".join(f"{name} {text}" for name, text in wrong.items())
    return {name for _, name, _ in lines.values()}


@pytest.fixture(scope="module")
def decoder(target):
    return target("a64", *SOURCES)


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libgfortran.so.5"])
def test_a_library_decodes_as_objdump_says(decoder, name):
    if not (LIBRARIES / name).exists():
        pytest.skip(f"there is no {name} for arm64")
    assert len(compare(decoder, LIBRARIES / name)) > 80


@pytest.mark.parametrize("level, some", [("armv8-a", "ld2"), ("armv8.3-a+sve", "ld1d")])
def test_vector_loops_decode_as_objdump_says(decoder, tmp_path, level, some):
    subprocess.run(["clang", "--target=aarch64-linux-gnu", f"-march={level}", "-O3", "-xc", "-",
                    "-mbranch-protection=standard", "-c", "-o", tmp_path / "kernels.o"],
                   input=KERNELS, text=True, check=True)
    assert some in compare(decoder, tmp_path / "kernels.o")


def test_any_word_decodes_within_bounds(target):
    decoder = target("a64", "-fsanitize=undefined", "-fno-sanitize-recover", *SOURCES)
    generator = random.Random(1)
    words = "\n".join(f"{generator.getrandbits(32):x}" for _ in range(200_000))
    for line in subprocess.check_output([decoder], input=words, text=True).splitlines():
        ours = Decoded(*map(int, line.split()))
        assert max(ours.base, ours.index, ours.result, ours.x, ours.y_index) <= PC
