"""Runs a source through DXIL and on PoCL, and compares."""

import functools

import numpy as np

from .arguments import Grid, data_of
from .compiler import bytes_of
from .direct3d import conf_for


class Workbench:
    def __init__(self, compiler, direct3d, pocl):
        self.compiler, self.direct3d, self.pocl = compiler, direct3d, pocl
        self.build = functools.cache(compiler.build)
        self.build_reference = functools.cache(pocl.build)
        self.metadata = None

    def results(self, source, arguments, grid=None, name="k", options=()):
        """The arguments afterwards: with 64-bit integers, and again without if that differs."""
        grid, seen = grid or Grid(), set()
        for lower in 0, 16 | 64:
            conf = conf_for(arguments, grid.padded()[1], lower, any(grid.offset))
            self.dxil = self.compiler.to_dxil(self.build(source, options), name, conf)
            self.metadata = self.dxil.metadata
            if bytes_of(self.dxil) not in seen:
                yield self.direct3d.run(self.dxil, arguments, grid)
            seen.add(bytes_of(self.dxil))

    def check(self, source, arguments, grid=None, name="k", options=(), same=None):
        """Every buffer and image must end as on PoCL. Returns them."""
        grid = grid or Grid()
        wanted = self.pocl.run(self.build_reference(source, options), name, arguments, grid)
        before, wanted = ([*map(data_of, each)] for each in (arguments, wanted))
        arrays = [i for i, x in enumerate(wanted) if isinstance(x, np.ndarray)]
        assert any(before[i].tobytes() != wanted[i].tobytes() for i in arrays), "nothing is written"
        for found in self.results(source, arguments, grid, name, options):
            for i in arrays:
                (same or np.testing.assert_array_equal)(data_of(found[i]), wanted[i])
        return wanted
