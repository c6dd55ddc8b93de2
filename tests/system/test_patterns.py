"""The LLVM plugin: programs give the same results with it as without, and it says what it did."""
import ctypes.util
import re
import resource
import shutil
import subprocess
import sys

import pytest
from conftest import BUILD, PATIENCE_S, ROOT

sys.path.insert(0, str(ROOT / "tests/patterns"))
import nests  # noqa: E402
from toolchain import REORDER, SPELLINGS, Toolchain, outcomes, run  # noqa: E402

pytestmark = pytest.mark.skipif(not (BUILD / "plugins/llvm/libphased-patterns.so").exists(),
                                reason="the build found no LLVM")

MULTIPLY = """void f(int n, double *a, double *b, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) {
                %s
            }
}
"""
ADD = "c[i * n + j] += a[i * n + k] * b[k * n + j];"

# Its two stores are to one element, which the optimiser does not see.
WIPED = """void f(int n, double *a, double *b, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) {
                c[(unsigned)(i * n + j)] = sum += a[i * n + k] * b[k * n + j];
                c[i * n + j] += a[k * n + i] * b[k * n + j];
            }
        }
}
"""
UNEQUAL_GRIDS = """void f(int steps, double *u, double *u_end, double *v, double *v_end)
{
    for (int t = 0; t < steps; t++) {
        double *from = u, *to = v, *old = u, *old_end = u_end;
        do {
            for (int j = 1; j < 1023; j++)
                to[j] = from[j - 1] + from[j + 1] + from[j + 1024];
            to += 1024;
        } while ((from += 1024) != u_end);
        u = v, u_end = v_end, v = old, v_end = old_end;
    }
}
"""


@pytest.fixture(scope="module")
def tools():
    return Toolchain(BUILD)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in "PHASED_BLAS", "PHASED_TILE", "OPENBLAS_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache/phased"


@pytest.fixture
def remarks(tools, tmp_path):
    def compile_(body, *flags, around=MULTIPLY):
        (tmp_path / "f.c").write_text("void g(void);" + around % body)
        said = run(tools.clang, "-O2", "-c", tmp_path / "f.c", "-o", tmp_path / "f.o",
                   *tools.cflags, "-Rpass=phased", "-Rpass-missed=phased", *flags).stderr
        return re.findall(r"f\.c:(\d+):\d+: remark: (.*) \[", said)

    return compile_


@pytest.fixture(scope="module")
def products(tools, tmp_path_factory):
    """The program with the plugin, and what it gives without."""
    folder = tmp_path_factory.mktemp("products")
    sources = [ROOT / "tests/system/targets/products.c"]
    tools.build(folder / "plain", sources, "-O2", plugin=False)
    tools.build(folder / "rewritten", sources, "-O2", *REORDER)
    return folder / "rewritten", outcomes(folder / "plain")


def test_spellings_are_rewritten(tools, tmp_path):
    found = tools.compare(tmp_path, sorted(SPELLINGS.glob("*.c*")), "-O2")
    assert len(found) == 30
    assert {name for name in found if not found[name].rewritten} <= {"row_pointers", "few_columns"}


@pytest.mark.parametrize("seed, level", enumerate(["-O2", "-O3"]))
def test_seeded_nests_keep_their_results(tools, tmp_path, seed, level):
    generated = nests.generate(seed)
    (tmp_path / "nests.c").write_text(nests.program(generated))
    found = tools.compare(tmp_path, [tmp_path / "nests.c"], level)
    assert not [nest.name for nest in generated if nest.flaw and found[nest.name].rewritten]
    for kind in "product", "stencil":
        sound = [found[nest.name].rewritten for nest in generated
                 if not nest.flaw and nest.name.startswith(kind)]
        assert sum(sound) > len(sound) / 2


@pytest.mark.parametrize("consent", [REORDER, ["-ffast-math"]])
def test_sums_are_reordered_only_with_consent(remarks, consent):
    (line, missed), = remarks(ADD)
    assert line == "3" and missed.endswith("allow it with -mllvm -phased-reorder-sums")
    assert remarks(ADD, *consent) == [("3", "rewrote a matrix multiply")]


@pytest.mark.parametrize("body, reason", [
    (ADD + " g();", "it calls a function (line 6)"),
    (ADD + " if (c[k] > 0) return;", "a loop can end early"),
    (ADD.replace("a[", "((volatile double *)a)["), "an access is volatile or atomic (line 6)"),
    (ADD.replace("b[", "c["), "it reads the matrix that it writes"),
    (ADD.replace("a[i * n + k]", "a[(unsigned short)(i * n + k)]"), "may wrap around"),
    (ADD.replace("a[i * n + k]", "a[i * k]"), "not linear"),
    (ADD.replace("b[k * n + j]", "b[k * n + j + i]"), "not those of a matrix product"),
])
def test_a_near_miss_says_why(remarks, body, reason):
    (_, remark), = remarks(body, *REORDER)
    assert remark.startswith("not rewritten as a matrix multiply: ") and reason in remark


@pytest.mark.parametrize("source, missed", [
    (WIPED, "matrix multiply: a round depends on an earlier one"),
    (UNEQUAL_GRIDS, "Jacobi stencil: an index or a bound is not linear"),
], ids=["wiped", "unequal_grids"])
def test_a_lookalike_is_left(remarks, source, missed):
    said = [remark for _, remark in remarks(source, *REORDER, around="%s")]
    assert all(remark.startswith("not rewritten") for remark in said) and missed in said[0]


def test_a_miss_changes_no_code(tools, tmp_path):
    (tmp_path / "f.c").write_text(MULTIPLY % ADD)
    plain, loaded = (run(tools.clang, "-O2", "-S", "-o-", tmp_path / "f.c", *flags).stdout
                     for flags in ([], tools.cflags))
    assert plain == loaded


def test_another_clang_refuses_the_plugin(tools, tmp_path):
    others = [f"clang-{n}" for n in range(14, 23) if str(n) != tools.llvm]
    if not (others := list(filter(shutil.which, others))):
        pytest.skip("only one clang is installed")
    for clang in others:
        result = subprocess.run([clang, "-O2", "-S", "-o-", "-xc", "-", *tools.cflags],
                                input=MULTIPLY % ADD, capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == 1 and "unable to load plugin" in result.stderr


def test_opt_rewrites_ir_and_leaves_it_valid(tools, tmp_path):
    run(tools.clang, "-O1", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm",
        SPELLINGS / "kernels.c", "-o", tmp_path / "in.bc")
    text = run(f"opt-{tools.llvm}", f"-load={tools.plugin}", f"-load-pass-plugin={tools.plugin}",
               "-phased-reorder-sums", "-passes=default<O2>", "-verify-each", "-S",
               tmp_path / "in.bc").stdout
    assert "@phased_product(" in text and "@phased_stencil_next(" in text


@pytest.mark.parametrize("blas", [None, "", "libnone.so"])
def test_each_product_takes_its_own_way(products, blas):
    program, plain = products
    if blas is None and not ctypes.util.find_library("openblas"):
        pytest.skip("OpenBLAS is not installed")
    found = outcomes(program, **{} if blas is None else {"PHASED_BLAS": blas})
    assert all(found[name].value == plain[name].value for name in plain if name != "triangle")
    for name in "dense", "dense_a", "dense_b", "dense_ab":
        assert ("by the BLAS" if blas is None else "in tiles") in found[name].log[-1]
    assert ("Set PHASED_BLAS" in found["dense"].log[0]) == bool(blas)
    assert found["small"].log == []
    assert len(found["threads"].log) == 12 and found["threads"].rewritten
    assert found["wrapping"].log[0].endswith("an index may wrap around")
    assert all(found[name].rewritten for name in ("added", "added_in_place", "restored"))
    assert found["restored_in_place"].log[0].endswith("its result overlaps what it reads")


def test_the_blas_disturbs_no_signal_fork_or_exit(products):
    for _ in range(10):  # an exit need not fall within a call
        run("timeout", PATIENCE_S, products[0], "meddle")


@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_a_limit_on_memory_keeps_the_blas_out(products, limit):
    before = resource.getrlimit(limit)
    resource.setrlimit(limit, (1 << 60, before[1]))
    try:
        assert "in tiles" in outcomes(products[0])["dense"].log[0]
    finally:
        resource.setrlimit(limit, before)


def test_no_result_depends_on_the_tile(products):
    runs = {tile: outcomes(products[0], PHASED_TILE=tile)["triangle"]
            for tile in ("64", "128", "1024")}
    assert all(outcome.log[0].endswith(f"tiles of {tile}") for tile, outcome in runs.items())
    assert len({outcome.value for outcome in runs.values()}) == 1


def test_a_program_begins_with_the_tile_that_was_learnt(tools, tmp_path, cache):
    tools.build(tmp_path / "layers", [ROOT / "examples/layers.c"], "-O2", *REORDER)
    for steps in 100, 1000, 10000:  # a faster machine takes more steps to end a race
        run(tmp_path / "layers", steps, PHASED_BLAS="")
        if cache.exists() and any(cache.iterdir()):
            break
    lesson, = cache.iterdir()
    lesson.write_text("phased-picker 1 5\n9000000 9000000 9000000 9000000 1000000\n")
    said = run(tmp_path / "layers", 1, PHASED_BLAS="", PHASED_PATTERNS_LOG="1").stderr
    assert said.endswith("multiplied in tiles of 64\n")


def test_a_missing_home_is_not_made(products, tmp_path):
    run(products[0], XDG_CACHE_HOME="", HOME=str(tmp_path / "home"))
    assert not (tmp_path / "home").exists()
