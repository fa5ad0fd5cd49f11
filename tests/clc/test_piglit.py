"""piglit's programs must give their own expected values through DXIL."""

import numpy as np
import pytest

from .arguments import Image, Local, data_of
from .compiler import Refused, bytes_of
from .direct3d import conf_for
from .piglit import Program

PARTS = 12
LOCAL = 2

# As a device without doubles or halves compiles.
OPTIONS = ["-D__OPENCL_VERSION__=120", "-Xclang", "-cl-ext=-cl_khr_fp64,-cl_khr_fp16"]

# By kernel: an element that piglit expects wrongly, and its right value. 4 / 0 is no NaN.
ERRATA = {"fdiv_4_y_f32": (10, np.inf)}


def programs_in(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix in (".cl", ".program_test"))


def arguments_of(case, kernel):
    """A buffer that is only an output starts with what no test expects."""
    given = dict(case.inputs)
    for output in case.outputs:
        if output.index not in given:
            data = np.full_like(data_of(output.value).view(np.uint8), 0xA5).view(
                data_of(output.value).dtype
            )
            given[output.index] = Image(data) if isinstance(output.value, Image) else data
    # piglit writes both local memory and a null pointer as NULL.
    return [
        None
        if isinstance(given[i], Local) and kernel.args[i].address_qualifier != LOCAL
        else given[i]
        for i in range(kernel.num_args)
    ]


def matches(found, output):
    found, wanted = (data_of(x)[..., : output.lanes] for x in (found, output.value))
    is_equal = (found == wanted) | ((found != found) & (wanted != wanted))
    if not output.tolerance:
        return is_equal.all()
    slack = float(output.tolerance[0])
    if "ulp" in output.tolerance:
        slack = slack * np.spacing(np.abs(wanted))
    with np.errstate(invalid="ignore"):
        return (is_equal | (np.abs(found.astype(float) - wanted) <= slack)).all()


def wrong_cases(compiler, direct3d, program):
    linked = compiler.build(program.source, OPTIONS + program.options)
    kernels = {kernel.name.decode(): kernel for kernel in linked.kernels[: linked.num_kernels]}
    for case in program.cases():
        arguments, seen = arguments_of(case, kernels[case.kernel]), set()
        if case.kernel in ERRATA:
            index, value = ERRATA[case.kernel]
            case.outputs[0].value[index] = value
        for lower in 0, 64:
            conf = conf_for(arguments, case.grid.padded()[1], lower, offsets=True)
            dxil = compiler.to_dxil(linked, case.kernel, conf)
            if bytes_of(dxil) in seen:
                continue
            seen.add(bytes_of(dxil))
            found = direct3d.run(dxil, arguments, case.grid)
            for output in case.outputs:
                if not matches(found[output.index], output):
                    yield f"{case.name}, lowering {lower}: {found[output.index]} != {output.value}"


@pytest.mark.parametrize("part", range(PARTS))
def test_programs(compiler, direct3d, piglit, part):
    faults = []
    for path in programs_in(piglit)[part::PARTS]:
        program = Program(path)
        if program.left_out():
            continue
        try:
            faults += [
                f"{path.name}: {fault}" for fault in wrong_cases(compiler, direct3d, program)
            ]
        except (Refused, AssertionError) as error:
            faults.append(f"{path.name}: {error}")
    assert not faults, "\n".join(faults)


def test_few_are_left_out(piglit):
    kept = [program for program in map(Program, programs_in(piglit)) if not program.left_out()]
    assert len(kept) >= 145
    assert all(case.outputs for program in kept for case in program.cases())
