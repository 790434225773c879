"""Compilation and cache invalidation, tested in subprocesses."""

KERNEL_MODULE = """
from lifecourse._core.runtime.jit import kernel
import helper
from helper import FACTOR, shift

def make_kernel(step):
    def transform(x):
        return step(x) * FACTOR + helper.OFFSET
    return kernel(transform)

compiled = make_kernel(shift)
"""
HELPER_MODULE = """
from lifecourse._core.runtime.jit import inlined
from constants import FACTOR, OFFSET

@inlined
def shift(x):
    return x + {}
"""
CALL_KERNEL = "print(outer.compiled(1), sum(outer.compiled.stats.cache_hits.values()))"


def write_modules(directory, shift, factor, offset):
    (directory / "outer.py").write_text(KERNEL_MODULE)
    (directory / "helper.py").write_text(HELPER_MODULE.format(shift))
    (directory / "constants.py").write_text(f"FACTOR, OFFSET = {factor}, {offset}")


def test_cache_is_invalidated_by_callees_and_constants(tmp_path, run_python):
    def run(shift, factor, offset):
        write_modules(tmp_path, shift, factor, offset)
        return run_python(f"import outer; {CALL_KERNEL}")

    assert run(1, 10, 0) == ["20", "0"]
    assert run(1, 10, 0) == ["20", "1"]
    assert run(2, 10, 0) == ["30", "0"]
    assert run(2, 100, 0) == ["300", "0"]
    assert run(2, 100, 5) == ["305", "0"]


def test_source_changed_between_import_and_compilation_is_not_cached_as_new(tmp_path, run_python):
    write_modules(tmp_path, 1, 10, 0)
    edit_helper = f"pathlib.Path('helper.py').write_text({HELPER_MODULE.format(2)!r})"
    assert run_python(f"import outer, pathlib; {edit_helper}; {CALL_KERNEL}") == ["20", "0"]
    assert run_python(f"import outer; {CALL_KERNEL}") == ["30", "0"]


def test_kernel_runs_without_a_writable_cache_directory(tmp_path, run_python):
    (tmp_path / "__pycache__").write_text("a file, so that not even root can create the directory")
    code = """
        from lifecourse._core.runtime.jit import kernel

        @kernel
        def double(x):
            return 2 * x

        print(double(4), double.stats.cache_path)
    """
    names = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "LOCALAPPDATA")
    variables = dict.fromkeys(names, str(tmp_path / "__pycache__" / "home"))
    assert run_python(code, **variables) == ["8", "None"]


def test_generic_cpu_target_gives_identical_distances(tmp_path, run_python):
    code = """
        import lifecourse as lc
        seqs = lc.from_wide(lc.datasets.mvad(), "Sep.93:Jun.99")[:60]
        for measure in (lc.measures.OM(lc.costs.transition_rates(seqs)), lc.measures.LCS()):
            print(lc.distances(seqs, measure).to_numpy().sum().hex())
    """
    generic_output = run_python(
        code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=str(tmp_path)
    )
    assert generic_output == run_python(code)
