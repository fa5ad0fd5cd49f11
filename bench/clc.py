"""How the OpenCL C compiler's time and memory grow with a kernel's length."""

import shutil
import tempfile
from pathlib import Path

from .harness import MIB, Result, Row, Skipped, best_times, duration, ratio, row, size
from .machine import Machine
from .process import peak_of_command

# Ten lines, with two maths functions, vectors, a loop, a branch, longs and every kind of memory.
STANZA = """\
    float4 v{i} = vload4(id + {i}, in) * sum + (float4)(table[{i} % 8]);
    for (int j = 0; j < n; j++)
        v{i}.xy += v{i}.zw * tile[(j + {i}) % 64];
    if (v{i}.x > {i}.f)
        sum += sin(v{i}.y) * exp(-v{i}.z);
    hash = rotate(hash * 6364136223846793005UL + as_uint(v{i}.w), {i}UL);
    own[hash % 8] += dot(v{i}, v{i});
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[id % 64] = sum + own[{i} % 8];
    out[id * 1000 + {i}] = sum;
"""


def source_of(lines: int) -> str:
    return f"""kernel void k(global float *out, global float *in, constant float *table, int n) {{
    local float tile[64];
    float sum = 0, own[8] = {{0}};
    ulong id = get_global_id(0), hash = id;
{"".join(STANZA.format(i=i) for i in range(lines // 10))}}}"""


def cost(lines: int) -> tuple[float, int]:
    """The seconds, and the peak bytes of the largest process: ours, Clang or another tool."""
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cl").write_text(source_of(lines))
        line = "clc k.cl --local-size=64 -o k.dxil"
        (seconds,) = best_times(lambda: peaks.append(peak_of_command(line, folder)))
    return seconds, max(peaks)


def scaling() -> Result:
    if not shutil.which("llvm-spirv-15"):
        raise Skipped("scripts/need.sh clc installs the compiler's tools")
    (short_time, short_peak), (long_time, long_peak) = cost(300), cost(3000)
    growth = long_time / short_time, long_peak / short_peak
    figures = [
        duration("300 lines", short_time),
        size("  peak memory", short_peak),
        duration("3000 lines", long_time),
        size("  peak memory", long_peak),
        ratio("growth in time", growth[0]),
        ratio("growth in memory", growth[1]),
    ]
    is_met = short_time < 2 and short_peak < 500 * MIB and max(growth) <= 11
    return Result(figures).judge("2 s and 500 MiB, and about 10x for 10x the source", is_met)


def rows(machine: Machine) -> list[Row]:
    return [row("clc-scaling", "OpenCL C to DXIL, at 300 and 3000 lines", scaling)]
