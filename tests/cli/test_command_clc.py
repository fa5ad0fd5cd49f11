import json
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("llvm-spirv-15"), reason="there is no llvm-spirv")

SOURCE = """#include "twice.h"
constant short A[3] = {1, 2, 3};
kernel void blur(global const float *restrict in, local float *tile, image2d_t picture, sampler_t s,
                 constant short *c, uint n) {
    printf("%s: %d%%", "blur", twice((n ? A : c)[STEP]));
}
kernel void other(void) {}
"""


@pytest.fixture
def _sources(kernweld):
    Path("blur.cl").write_text(SOURCE)
    Path("twice.h").write_text("int twice(int x);")
    Path("twice.cl").write_bytes(b"\xef\xbb\xbfint twice(int x) {\r\n return 2 * x; }\r\n")


@pytest.mark.usefixtures("_sources")
def test_a_library_then_dxil_with_its_bindings(kernweld):
    kernweld("clc twice.cl --library -o twice.spv")
    assert Path("twice.spv").read_bytes().startswith(bytes.fromhex("03022307"))
    options = "-DSTEP=1 --kernel blur --local-size 8,4 --local-bytes tile=640"
    [blur] = json.loads(kernweld(f"clc blur.cl twice.spv {options} -o blur.dxil --json").stdout)
    assert Path("blur.dxil").read_bytes().startswith(b"DXBC")
    assert blur["args"][0] == {
        "name": "in",
        "type_name": "float*",
        "address_qualifier": "global",
        "type_qualifier": ["const", "restrict"],
        "access_qualifier": [],
        "offset": 0,
        "size": 8,
        "buf_id": 0,
    }
    assert [[*arg.items()][-1] for arg in blur["args"][1:]] == [
        ("sharedmem_offset", 0),
        ("buf_ids", [0]),
        ("sampler_id", 0),
        ("buf_id", 1),
        ("size", 4),
    ]
    assert (blur["local_size"], blur["local_mem_size"], blur["kernel_inputs_buf_size"]) == (
        [8, 4, 0],
        640,
        44,
    )
    assert blur["consts"] == [{"uav_id": 2, "data": "0100020003000000"}]
    assert blur["printf"] == {
        "uav_id": 3,
        "infos": [{"str": ["%s: %d%%", "blur"], "arg_sizes": [8, 4]}],
    }


@pytest.mark.usefixtures("_sources")
def test_refusals(kernweld):
    Path("wide.cl").write_text("kernel void k() {}", encoding="utf-16")
    both = "clc blur.cl twice.cl -D STEP=0"
    kernweld.refuses("clc blur.cl -o a.spv", "blur.cl:5:")
    kernweld.refuses("clc blur.cl -DSTEP=0 -o a.spv", "twice")
    kernweld.refuses("clc wide.cl -o a.spv", "UTF-16")
    kernweld.refuses("clc absent.cl --json", "absent.cl: cannot read it")
    kernweld.refuses(f"{both} -o a.dxil", "name one with --kernel")
    kernweld.refuses(f"{both} --kernel x -o a.spv", 'no kernel "x"')
    kernweld.refuses(f"{both} --kernel blur --local-bytes n=4 --json", 'no local pointer "n"')
    kernweld.refuses(both, "give -o or --json", status=2)
    kernweld.refuses(f"{both} -o a.bin", "must end in .spv or .dxil", status=2)
    kernweld.refuses(f"{both} --json --local-size 4,0", "--local-size takes", status=2)
