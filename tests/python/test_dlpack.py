"""Arrays of other libraries."""

import ctypes
import sys

import numpy as np
import pytest

import kernweld as kw
from kernweld import _dlpack

from . import oracle
from .conftest import require
from .oracle import assert_same, points


class Versioned:
    """Offers DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream, max_version):
        return self.array.__dlpack__(stream=stream, max_version=max_version)


class Legacy(Versioned):
    def __dlpack__(self, *, stream):
        return self.array.__dlpack__(stream=stream)


class Edited(Versioned):
    """Exports what other producers may, and NumPy never does."""

    def __init__(self, array, edit):
        self.array, self.edit = array, edit

    def __dlpack__(self, **options):
        capsule = super().__dlpack__(**options)
        self.edit(_dlpack._capsule_pointer(capsule, b"dltensor_versioned"))
        return capsule


# Byte offsets in DLManagedTensorVersioned.
MAJOR, DATA, LANES, STRIDES, BYTE_OFFSET = 0, 32, 54, 64, 72


@pytest.mark.parametrize("exporter", [Versioned, Legacy])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", "i1", "i2", "i8"])
def test_capsules(device, rng, exporter, dtype):
    base, queries = points(rng, 200, 8, dtype)[::-2, 1::2], points(rng, 4, 9, dtype).T
    mask = rng.random(100) < 0.5
    found = kw.knn(exporter(base), exporter(queries), 5, mask=exporter(mask), device=device)
    assert_same(found, oracle.knn(base, queries, 5, mask=mask))


@pytest.mark.parametrize("exporter", [Versioned, Legacy])
def test_tensor_is_held_while_borrowed_then_released(rng, exporter):
    base = points(rng, 20, 3)
    references = sys.getrefcount(base)
    kw.knn(exporter(base), None, 1)
    assert sys.getrefcount(base) == references
    index = kw.Index(exporter(base), borrow=True)
    assert sys.getrefcount(base) > references
    del index
    assert sys.getrefcount(base) == references


def test_read_only_and_empty_tensors(rng):
    base = points(rng, 20, 3)
    base.flags.writeable = False
    assert_same(kw.knn(Versioned(base), None, 2), oracle.knn(base, None, 2))
    assert kw.knn(Versioned(base[:0]), base[:1], 1)[1].tolist() == [[-1]]


def test_byte_offset_and_null_strides(rng):
    def edit(managed):
        ctypes.c_uint64.from_address(managed + DATA).value -= 256
        ctypes.c_uint64.from_address(managed + BYTE_OFFSET).value += 256
        ctypes.c_uint64.from_address(managed + STRIDES).value = 0

    base = points(rng, 20, 3)
    assert_same(kw.knn(Edited(base, edit), None, 2), oracle.knn(base, None, 2))


@pytest.mark.parametrize(("offset", "message"), [(MAJOR, "DLPack 2"), (LANES, "2 x 64 bits")])
def test_unknown_forms_are_refused(offset, message):
    def edit(managed):
        ctypes.c_uint16.from_address(managed + offset).value = 2

    with pytest.raises(kw.Error, match=message):
        kw.knn(Edited(np.zeros((2, 2)), edit), None, 1)


@pytest.mark.parametrize(("place", "message"), [((8, 0), "type 8"), ((2, 3), "cuda:3.*cpu")])
def test_arrays_elsewhere_are_refused(place, message):
    base = Versioned(np.zeros((2, 2)))
    base.__dlpack_device__ = lambda: place
    with pytest.raises(kw.Error, match=message):
        kw.knn(base, None, 1, device="cpu")


class Torch:
    def __init__(self, place):
        self.place = require(place)
        self.torch = pytest.importorskip("torch")

    def put(self, array):
        return self.torch.from_numpy(array).to(self.place)

    def get(self, tensor):
        assert isinstance(tensor, self.torch.Tensor)
        assert tensor.device.type == self.place
        return tensor.cpu().numpy()

    def side_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())


class CuPy:
    def __init__(self, place):
        require(place)
        self.cupy = pytest.importorskip("cupy")

    def put(self, array):
        return self.cupy.asarray(array)

    def get(self, array):
        assert isinstance(array, self.cupy.ndarray)
        return array.get()

    def side_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)


@pytest.fixture(params=["torch-cpu", "torch-cuda", "cupy-cuda"])
def framework(request):
    name, place = request.param.split("-")
    return {"torch": Torch, "cupy": CuPy}[name](place)


on_gpu = pytest.mark.parametrize("framework", ["torch-cuda", "cupy-cuda"], indirect=True)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", "i1"])
def test_results_are_of_the_queries_kind(framework, rng, dtype):
    put, get = framework.put, framework.get
    wide, tall = points(rng, 600, 10, dtype), points(rng, 5, 30, dtype)
    base, queries, mask = wide[::2, 1::2], tall.T, rng.random(300) < 0.7
    their_base, their_queries = put(wide)[::2, 1::2], put(tall).T

    found = kw.knn(their_base, their_queries, 6, mask=put(mask))
    assert_same(map(get, found), oracle.knn(base, queries, 6, mask=mask))
    assert_same(kw.knn(their_base, queries, 6), oracle.knn(base, queries, 6))
    assert_same(map(get, kw.knn(base, their_queries, 6)), oracle.knn(base, queries, 6))

    index = kw.Index(their_base[:100], borrow=True)
    index.add(their_base[100:])
    assert_same(map(get, index.search(None, 3)), oracle.knn(base, None, 3))
    for r in (5, 0):
        assert_same(map(get, index.radius(their_queries, r)), oracle.radius(base, queries, r))
    assert get(index.search(their_queries[:0], 2)[0]).shape == (0, 2)


@pytest.mark.parametrize("framework", ["torch-cpu", "torch-cuda"], indirect=True)
def test_tensors_that_dlpack_cannot_carry(framework, rng):
    base, queries = points(rng, 50, 4), points(rng, 7, 4)
    tensor = framework.put(queries)
    negated_view = (tensor * -1j).conj().imag
    for given in tensor.clone().requires_grad_(), tensor.bfloat16(), negated_view:
        found = kw.knn(framework.put(base), given, 3)
        assert_same(map(framework.get, found), oracle.knn(base, queries, 3))


def test_tensors_without_plain_memory_are_refused():
    torch = pytest.importorskip("torch")
    for tensor in torch.eye(3).to_sparse(), torch.eye(3, device="meta"), torch.eye(3) * 1j:
        with pytest.raises(kw.Error, match="base"):
            kw.knn(tensor, None, 1)


@on_gpu
def test_search_waits_for_the_producing_stream(framework, rng):
    base, queries = points(rng, 500, 16), points(rng, 20, 16)
    expected = oracle.knn(base, queries, 5)
    with framework.side_stream():
        source, late = framework.put(base), framework.put(np.zeros_like(base))
        their_queries, slow = framework.put(queries), framework.put(np.zeros((4096, 4096), "f4"))
        for _ in range(2):  # the first round also loads kernels, which synchronises
            late[...] = 0
            for _ in range(30):
                slow = slow @ slow
            late[...] = source
            assert_same(map(framework.get, kw.knn(late, their_queries, 5)), expected)


@on_gpu
@pytest.mark.parametrize("exporter", [Versioned, Legacy])
def test_unknown_gpu_arrays_give_numpy_results(framework, rng, exporter):
    base = points(rng, 100, 3)
    index = kw.Index(exporter(framework.put(base)))
    assert_same(index.search(None, 4), oracle.knn(base, None, 4))
    assert_same(index.radius(None, 3), oracle.radius(base, None, 3))


@on_gpu
def test_gpu_arrays_are_neither_moved_nor_converted(framework):
    with pytest.raises(kw.Error, match=r"base is on cuda:0.*cpu"):
        kw.knn(framework.put(np.zeros((2, 2))), None, 1, device="cpu")
    with pytest.raises(kw.Error, match="base is int32 on a GPU"):
        kw.knn(framework.put(np.zeros((2, 2), "i4")), None, 1)
