"""Seeded loop nests in C: matrix products and stencils, and near misses of both.

The program prints a hash of its memory after each nest, which must be the same with the plugin as
without. Products are of small integers, so their sums are exact in any order.
"""
import random
import sys
from dataclasses import dataclass

PRELUDE = """\
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static _Alignas(8) char memory[32 << 20];
static int calls;
__attribute__((noinline)) static void count(void) { calls++; }
#define FILL(real, n) for (uint32_t i = 0, s = 1; i < (n); i++) \\
    ((real *)memory)[i] = (int)((s = s * 1664525 + 1013904223) >> 29) - 3
#define REPORT(name, real, n) do { \\
    uint64_t hash = calls; \\
    for (int i = 0; i < (n); i++) { \\
        double value = ((real *)memory)[i] + 0.0; \\
        uint64_t bits = 1; \\
        if (value == value) memcpy(&bits, &value, 8); \\
        hash = (hash ^ bits ^ bits >> 32) * 0x100000001b3; \\
    } \\
    fprintf(stderr, "%s %016jx\\n", name, (uintmax_t)hash); \\
} while (0)
"""
INDICES = ["int", "int", "long", "size_t", "unsigned"]
MATRIX = 1 << 17  # elements set aside for each
PRODUCT_FLAWS = ["carried", "decay", "volatile", "exit", "call", "narrow", "alias",
                 "shifted_alias", "rows_overlap", "overwrite", "index", "reset", "data", "live",
                 "bound_alias"]
STENCIL_FLAWS = ["in_place", "alias", "boundary", "residual", "volatile", "recurrence"]


@dataclass
class Nest:
    name: str
    flaw: str | None  # if it has one, no recipe may run
    function: str
    call: str


def loop(rng: random.Random, index: str, variable: str, first: str, end: str) -> str:
    """A loop over first <= variable < end."""
    forms = [f"for ({index} {variable} = {first}; {variable} < {end}; {variable}++)"] * 3
    if index in ("int", "long"):
        forms += [f"for ({index} {variable} = {first}; {variable} <= {end} - 1; ++{variable})",
                  f"for ({index} {variable} = {end} - 1; {variable} >= {first}; {variable}--)"]
    return rng.choice(forms)


def bounds(rng: random.Random, order: str, signed: bool) -> dict[str, tuple[str, str]]:
    """Each loop's range, which may follow a loop around it."""
    ranges = {}
    for depth, variable in enumerate(order):
        first, end = rng.choice("0001"), f"n{variable}"
        outer = rng.choice(order[:depth]) if depth else ""
        shape = rng.choice(["lower", "upper", "band"] + ["full"] * 6) if outer else "full"
        if shape == "lower":
            end = f"{outer} + {rng.choice('01')}"
        elif shape == "upper":
            first = f"{outer} + {rng.choice('01')}"
        elif shape == "band" and signed:
            first, end = f"MAX(0, {outer} - w)", f"MIN({end}, {outer} + w)"
        ranges[variable] = first, end
    return ranges


def product(rng: random.Random, name: str, flaw: str | None) -> Nest:
    real = rng.choice(["float", "double"])
    backward = flaw is None and rng.random() < 0.05
    index = "unsigned" if backward else rng.choice(INDICES)
    order = "".join(rng.sample("ijk", 3))
    if flaw in ("decay", "reset", "live") or rng.random() < 0.3:
        order = rng.choice(["ijk", "jik"])
    ranges = bounds(rng, order, index in ("int", "long"))
    heads = [loop(rng, index, variable, *ranges[variable]) for variable in order]

    def element(matrix: str, row: str, column: str) -> str:
        row, column = rng.sample([row, column], 2)
        if flaw == "narrow" and matrix == "a":
            return f"a[(unsigned char)({row} * lda + {column})]"
        return f"{matrix}[{row} * ld{matrix} + {column}{' + base' * backward}]"

    a, b, c = element("a", "i", "k"), element("b", "k", "j"), element("c", "i", "j")
    if flaw is None and rng.random() < 0.15 and not backward:
        a = "(k < i ? a[i * lda + k] : a[k * lda + i])"
    b = {"carried": element("c", "k", "j"), "index": "b[k * ldb + j + i]"}.get(flaw or "", b)
    alpha = "*(real *)scale" if flaw == "bound_alias" else "alpha"
    term = rng.choice([f"{alpha} * {a} * {b}", f"{a} * ({b} * {alpha})"] +
                      [f"{a} * {b}", f"{b} * {a}"] * (flaw != "bound_alias"))
    extra = {"exit": f"if ({a} == 4) break;", "call": "count();",
             "data": f"if ({a} < 0) continue;"}.get(flaw or "", "")
    add = "=" if flaw == "overwrite" else rng.choice(["+=", "+=", "-="])
    start = rng.choice(["", f"{c} = 0;", f"{c} *= beta;", f"{c} = a[j];"])
    after = rng.choice(["", "", f"{c} *= beta;"])

    if flaw == "decay":
        body = f"{heads[0]} {heads[1]} {heads[2]} {c} = {term} - {c};"
    elif flaw in ("reset", "live"):
        body = (f"{heads[0]} {heads[1]} {{ {'sum = 0;' * (flaw == 'live')} "
                f"{heads[2]} sum += {term}; {c} = sum; }}")
    elif order[2] == "k" and rng.random() < 0.6:
        first = rng.choice(["0", "0", "1", c, f"beta * {c}"])
        last = rng.choice([f"{c} = s", f"{c} = alpha * s", f"{c} = s / 4"] +
                          [f"{c} += s", f"{c} = alpha * s + beta * {c}"] * (first == "0"))
        body = (f"{heads[0]} {heads[1]} {{ real s = {first}; "
                f"{heads[2]} {{ {extra} s {add} {term}; }} {last}; }}")
    elif order[2] == "k":
        body = (f"{heads[0]} {heads[1]} {{ {start} "
                f"{heads[2]} {{ {extra} {c} {add} {term}; }} {after} }}")
    else:
        row = loop(rng, index, order[2], "0", f"n{order[2]}")
        start = f"{row} {{ {start} }}" if order[1] == "k" else ""
        body = f"{heads[0]} {{ {start} {heads[1]} {heads[2]} {{ {extra} {c} {add} {term}; }} }}"

    apart = "restrict " * (flaw is None and rng.random() < 0.4)
    function = (f"real {name}({index} ni, {index} nj, {index} nk, {index} w, "
                "real alpha, real beta, "
                f"{'volatile ' * (flaw == 'volatile')}real *a, {index} lda, real *b, {index} ldb, "
                f"real *{apart}c, {index} ldc, {index} base, void *scale)\n"
                f"{{\n    real sum = 0;\n    {body}\n    return sum;\n}}\n")

    sizes = [rng.randint(70, 130) for _ in range(3)]
    if flaw is None and rng.random() < 0.3:
        sizes[rng.randrange(3)] = rng.choice([0, 1, 5, 9, 300])
    lda, ldb, ldc = (max(sizes) + rng.randint(2, 9) for _ in range(3))
    at_a = {"alias": 2 * MATRIX, "shifted_alias": 2 * MATRIX + 3}.get(flaw or "", 0)
    at = f"(real *)memory + {MATRIX}"
    base = 0
    if backward:  # the true indices are small, and their terms are not
        base, lda, ldb, ldc = 100000, 2**32 - lda, 2**32 - ldb, 2**32 - ldc
    poison = "".join(f"((real *)memory)[{rng.choice([0, MATRIX]) + rng.randrange(5000)}] = "
                     f"{rng.choice(['1 / 0.0', '0 / 0.0'])}; "
                     for _ in range(rng.choice([0, 0, 3])))
    call = (f"FILL(real, {3 * MATRIX}); {poison}*(real *)memory = {name}("
            f"{', '.join(map(str, sizes))}, {rng.randint(15, 40)}, {rng.choice([2, -1, 0.5])}, "
            f"{rng.choice([0, 1, -2])}, (real *)memory + {at_a}, {lda}, {at}, {ldb}, "
            f"{at} * 2, {7 if flaw == 'rows_overlap' else ldc}, {base}, "
            f"{at} * 2 + {9 * ldc + 9}); REPORT(\"{name}\", real, {3 * MATRIX});")
    return Nest(name, flaw, function.replace("real", real), call.replace("real", real))


def stencil(rng: random.Random, name: str, flaw: str | None) -> Nest:
    real, reach, solid = rng.choice(["float", "double"]), rng.choice([1, 1, 2]), rng.random() < 0.3
    rows = 1300 if real == "double" else 2600
    sizes = [rows // 20, 40, 450] if solid else [1, rows, 650]
    cells = sizes[0] * sizes[1] * sizes[2]
    heads = " ".join(f"for (int {v} = {reach}; {v} < n{v} - {reach}; {v}++)"
                     for v in ("zyx" if solid else "yx"))

    def point(grid: str, dz: int = 0, dy: int = 0, dx: int = 0) -> str:
        return f"{grid}[({f'(z + {dz}) * ny + ' * solid}y + {dy}) * nx + x + {dx}]"

    offsets = [(0, 0, -1), (0, 0, 0), (0, 1, 0), (-reach, -reach, 0)] + [
        (rng.randint(-reach, reach), rng.randint(-reach, reach), rng.randint(-reach, reach))
        for _ in range(rng.randint(0, 3))]

    def sweep(to: str, source: str) -> str:
        value = f"weight * ({' + '.join(point(source, *offset) for offset in offsets)})"
        value = f"last = last / 2 + {value}" if flaw == "recurrence" else value
        residual = f"last += {point(to)};" * (flaw == "residual")
        return f"{heads} {{ {point(to)} = {value}; {residual} }}"

    swap, copy = "grid *old = u; u = v; v = old;", f"{heads} {point('u')} = {point('v')};"
    step = sweep("v", "u") + rng.choice([sweep("u", "v"), swap, copy])
    step = {"in_place": sweep("u", "u") + sweep("v", "v"),
            "boundary": step + "u[nx + 2] += 1;"}.get(flaw or "", step)
    apart = "restrict " * (flaw is None and swap not in step and rng.random() < 0.5)
    function = (f"real {name}(int steps, int nz, int ny, int nx, real weight, "
                f"grid *{apart}u, grid *v)\n"
                f"{{\n    real last = 0;\n    for (int t = 0; t < steps; t++) {{ {step} }}\n"
                f"    return last + u[3 * nx * {'ny + 5 * nx' if solid else 1} + 9];\n}}\n")
    call = (f"FILL(real, {2 * cells}); *(real *)memory = {name}({rng.choice([6, 7, 9, 17])}, "
            f"{', '.join(map(str, sizes))}, 0.21, (real *)memory, (real *)memory + "
            f"{1 if flaw == 'alias' else cells}); REPORT(\"{name}\", real, {2 * cells});")
    function = function.replace("grid", "volatile real" if flaw == "volatile" else "real")
    return Nest(name, flaw, function.replace("real", real), call.replace("real", real))


def generate(seed: int) -> list[Nest]:
    """One nest with each flaw, and twice as many without."""
    rng = random.Random(seed)
    return [make(rng, f"{make.__name__}_{number}_{flaw or 'sound'}", flaw)
            for make, flaws in ((product, PRODUCT_FLAWS), (stencil, STENCIL_FLAWS))
            for number, flaw in enumerate([*flaws, *[None] * len(flaws) * (1 + (make is product))])]


def program(nests: list[Nest]) -> str:
    return (PRELUDE + "".join(f"__attribute__((noinline)) {nest.function}" for nest in nests) +
            "int main(void)\n{\n" + "".join(f"    {nest.call}\n" for nest in nests) + "}\n")


if __name__ == "__main__":
    print(program(generate(int(sys.argv[1]))))
