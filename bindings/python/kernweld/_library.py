"""The parts of the C headers that the package uses. A test holds them against the headers."""

import ctypes
import functools
import os
import sys
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Literal

from ._errors import Error

OK, INVALID, LIMIT, PENDING = 0, 1, 5, 9
MESSAGE_SIZE = 512
WRAP_READ_ONLY, WRAP_DEVICE, WRAP_MAPPED = 1, 2, 4
MAX_RANK = 8
REDUCE_NONE = 0
ROLE_PARAMETER, ROLE_I, ROLE_J = 0, 1, 2
STREAM_START, STREAM_CONTINUE = 1, 2
TENSOR_PARAMETER, TENSOR_SCALING, TENSOR_TRAINING = 0, 1, 2

TYPES = {"f64": 0, "f32": 1, "f16": 2, "u8": 3, "i8": 4, "i32": 5, "i64": 6}
METRICS = {"euclidean": 0, "sqeuclidean": 1, "manhattan": 2, "chebyshev": 3, "cosine": 4, "dot": 5}
METHODS = {"auto": 0, "plain": 1, "reference": 2}
REDUCTIONS = {
    "sum": 1, "min": 2, "max": 3, "logsumexp": 4, "argmin": 5, "argmax": 6, "kmin": 7, "kmax": 8
}  # fmt: skip
SEEDINGS = {"k-means++": 0, "random": 1}
LOSSES = {"mse": 0, "cross_entropy": 1}
OPTIMIZERS = {"momentum": 0, "adam": 1, "adamw": 2}

Method = Literal["auto", "plain", "reference"]
Handle = c_void_p


class Options(ctypes.Structure):
    """An options struct: the library's defaults, but for the fields given that are not None."""

    c_name: str

    def __init__(self, **fields: object) -> None:
        getattr(lib, f"{self.c_name}_init")(self, ctypes.sizeof(self))
        for field, value in fields.items():
            if value is not None:
                setattr(self, field, value)


class ContextOptions(Options):
    c_name = "kw_context_options"
    _fields_ = (
        ("size", c_int64),
        ("memory_limit", c_int64),
        ("threads", c_int32),
        ("adopt_stream", c_int32),
        ("stream", c_uint64),
        ("expected_work", c_int64),
        ("needs_f64", c_int64),
    )


class PlanOptions(Options):
    c_name = "kw_plan_options"
    _fields_ = (("size", c_int64), ("k", c_int64), ("precision", c_int64))


class IndexOptions(Options):
    c_name = "kw_index_options"
    _fields_ = (
        ("size", c_int64),
        ("metric", c_int32),
        ("method", c_int32),
        ("borrow", c_int64),
        ("formula", c_void_p),
    )


class SearchOptions(Options):
    c_name = "kw_search_options"
    _fields_ = (
        ("size", c_int64),
        ("max_distance", c_double),
        ("mask", Handle),
        ("limit", c_int64),
        ("pairs_once", c_int64),
    )


class KMeansOptions(Options):
    c_name = "kw_kmeans_options"
    _fields_ = (
        ("size", c_int64),
        ("metric", c_int32),
        ("method", c_int32),
        ("max_iterations", c_int64),
        ("tolerance", c_double),
        ("seeding", c_int64),
        ("seed", c_uint64),
        ("start", Handle),
        ("weights", Handle),
    )


class GemmOptions(Options):
    c_name = "kw_gemm_options"
    _fields_ = (
        ("size", c_int64),
        ("alpha", c_double),
        ("beta", c_double),
        ("transpose_a", c_int32),
        ("transpose_b", c_int32),
        ("f64_sums", c_int32),
        ("strassen", c_int32),
        ("bias", Handle),
        ("relu", c_int64),
        ("formula", Handle),
        ("a_addresses", Handle),
        ("b_addresses", Handle),
        ("c_addresses", Handle),
    )


class NormsOptions(Options):
    c_name = "kw_norms_options"
    _fields_ = (("size", c_int64), ("x_addresses", Handle), ("norms_addresses", Handle))


class ConvOptions(Options):
    c_name = "kw_conv2d_options"
    _fields_ = (
        ("size", c_int64),
        ("stride_y", c_int64),
        ("stride_x", c_int64),
        ("padding_y", c_int64),
        ("padding_x", c_int64),
        ("bias", Handle),
        ("relu", c_int64),
        ("pool_y", c_int64),
        ("pool_x", c_int64),
    )


class NetOptions(Options):
    c_name = "kw_net_options"
    _fields_ = (
        ("size", c_int64),
        ("seed", c_uint64),
        ("precision", c_int64),
        ("most_values", c_int64),
    )


class TrainOptions(Options):
    c_name = "kw_train_options"
    _fields_ = (
        ("size", c_int64),
        ("loss", c_int32),
        ("optimizer", c_int32),
        ("learning_rate", c_double),
        ("momentum", c_double),
        ("beta2", c_double),
        ("epsilon", c_double),
        ("weight_decay", c_double),
        ("epochs", c_int64),
        ("batch_size", c_int64),
        ("shuffle", c_int64),
    )


class PredictOptions(Options):
    c_name = "kw_predict_options"
    _fields_ = (("size", c_int64), ("stream", c_int64))


_Status = c_int32
_NewHandle = POINTER(Handle)
_Int64s = POINTER(c_int64)
_Context = POINTER(ContextOptions)
_Plan = POINTER(PlanOptions)
_Index = POINTER(IndexOptions)
_Search = POINTER(SearchOptions)
_KMeans = POINTER(KMeansOptions)
_Gemm = POINTER(GemmOptions)
_Norms = POINTER(NormsOptions)
_Conv = POINTER(ConvOptions)
_Net = POINTER(NetOptions)
_Train = POINTER(TrainOptions)
_Predict = POINTER(PredictOptions)
_Int32s = POINTER(c_int32)
_TEXT = (c_char_p, c_int64)

# The result's type, then the arguments'.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "kw_version": (c_int32,),
    "kw_device_describe": (_Status, c_int32, *_TEXT, *_TEXT),
    "kw_context_options_init": (None, _Context, c_int64),
    "kw_context_destroy": (None, Handle),
    "kw_context_create": (_Status, c_char_p, _Context, _NewHandle, *_TEXT),
    "kw_context_message": (None, Handle, *_TEXT),
    "kw_context_device": (None, Handle, *_TEXT, *_TEXT),
    "kw_context_stream": (c_uint64, Handle),
    "kw_context_wait": (_Status, Handle),
    "kw_context_flush": (_Status, Handle),
    "kw_context_cancel": (None, Handle),
    "kw_context_progress": (c_double, Handle),
    "kw_context_memory": (None, Handle, _Int64s, _Int64s),
    "kw_context_explain": (c_int64, Handle, *_TEXT),
    "kw_future_create": (_Status, Handle, _NewHandle),
    "kw_future_wait": (_Status, Handle, c_int64),
    "kw_future_destroy": (None, Handle),
    "kw_array_wrap": (
        _Status, Handle, c_int32, c_int32, _Int64s, _Int64s, c_void_p, c_int32, _NewHandle
    ),
    "kw_array_destroy": (None, Handle),
    "kw_array_create": (_Status, Handle, c_int32, c_int32, _Int64s, _NewHandle),
    "kw_array_write": (_Status, Handle, c_int32, c_void_p, c_int64),
    "kw_array_read": (_Status, Handle, c_int32, c_void_p, c_int64),
    "kw_array_type": (c_int32, Handle),
    "kw_array_rank": (c_int32, Handle),
    "kw_array_shape": (c_int64, Handle, c_int32),
    "kw_array_data": (c_void_p, Handle),
    "kw_formula_parse": (_Status, c_char_p, _NewHandle, *_TEXT),
    "kw_formula_destroy": (None, Handle),
    "kw_plan_options_init": (None, _Plan, c_int64),
    "kw_map_create": (_Status, Handle, Handle, c_int32, _Plan, _NewHandle),
    "kw_pairwise_create": (_Status, Handle, Handle, c_int32, _Plan, _NewHandle),
    "kw_plan_bind": (_Status, Handle, c_char_p, c_int32, Handle, Handle),
    "kw_plan_set": (_Status, Handle, c_char_p, c_double),
    "kw_plan_result": (_Status, Handle, _Int32s, _Int32s, _Int64s),
    "kw_plan_run": (_Status, Handle, Handle, Handle),
    "kw_plan_gradient": (_Status, Handle, c_char_p, c_char_p, _NewHandle),
    "kw_plan_destroy": (None, Handle),
    "kw_index_options_init": (None, _Index, c_int64),
    "kw_search_options_init": (None, _Search, c_int64),
    "kw_index_create": (_Status, Handle, Handle, _Index, _NewHandle),
    "kw_index_add": (_Status, Handle, Handle),
    "kw_index_count": (c_int64, Handle),
    "kw_index_read": (_Status, Handle, c_int64, Handle),
    "kw_index_destroy": (None, Handle),
    "kw_index_search": (_Status, Handle, Handle, c_int64, _Search, Handle, Handle),
    "kw_index_radius": (
        _Status, Handle, Handle, c_double, _Search, _NewHandle, _NewHandle, _NewHandle
    ),
    "kw_knn": (_Status, Handle, Handle, Handle, c_int64, _Index, _Search, Handle, Handle),
    "kw_kmeans_options_init": (None, _KMeans, c_int64),
    "kw_kmeans": (_Status, Handle, Handle, c_int64, _KMeans, Handle, Handle, Handle, Handle),
    "kw_gemm_options_init": (None, _Gemm, c_int64),
    "kw_gemm": (_Status, Handle, Handle, Handle, _Gemm, Handle),
    "kw_norms_options_init": (None, _Norms, c_int64),
    "kw_squared_norms": (_Status, Handle, Handle, _Norms, Handle),
    "kw_conv2d_options_init": (None, _Conv, c_int64),
    "kw_conv2d": (_Status, Handle, Handle, Handle, _Conv, Handle),
    "kw_conv2d_image_gradient": (_Status, Handle, Handle, Handle, _Conv, Handle),
    "kw_conv2d_filter_gradient": (_Status, Handle, Handle, Handle, _Conv, Handle),
    "kw_net_options_init": (None, _Net, c_int64),
    "kw_train_options_init": (None, _Train, c_int64),
    "kw_predict_options_init": (None, _Predict, c_int64),
    "kw_net_create": (_Status, Handle, c_char_p, c_int32, _Int64s, _Net, _NewHandle),
    "kw_net_destroy": (None, Handle),
    "kw_net_output_shape": (c_int32, Handle, _Int64s),
    "kw_net_fit": (_Status, Handle, Handle, Handle, _Train, Handle),
    "kw_net_step": (_Status, Handle, Handle, Handle, _Train, POINTER(c_double)),
    "kw_net_predict": (_Status, Handle, Handle, _Predict, Handle),
    "kw_net_evaluate": (_Status, Handle, Handle, Handle, _Train, Handle),
    "kw_net_input_gradient": (_Status, Handle, Handle, Handle, Handle),
    "kw_net_tensor": (_Status, Handle, c_int64, *_TEXT, _Int32s, _Int32s, _Int32s, _Int64s),
    "kw_net_read": (_Status, Handle, c_char_p, c_int32, c_void_p, c_int64),
    "kw_net_write": (_Status, Handle, c_char_p, c_int32, c_void_p, c_int64),
}  # fmt: skip

MPI_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "kw_mpi_context_create": (_Status, c_int64, c_char_p, _Context, _NewHandle, *_TEXT),
    "kw_mpi_agree": (_Status, Handle, _Status, *_TEXT),
}

_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
_PATH = os.environ.get("KERNWELD_LIBRARY") or Path(__file__).with_name(f"libkernweld{_SUFFIX}")


def _load(path: str | Path, signatures: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


try:
    lib = _load(_PATH, SIGNATURES)
except (OSError, AttributeError) as error:
    raise ImportError(
        f"cannot load Kernweld's library ({error}): install the package with pip, "
        "or set KERNWELD_LIBRARY to the library's file"
    ) from None


@functools.cache
def mpi_library() -> ctypes.CDLL:
    """It lies beside the other, and is loaded only for a call that has a communicator."""
    try:
        return _load(Path(_PATH).with_name(f"libkernweld_mpi{_SUFFIX}"), MPI_SIGNATURES)
    except OSError as error:
        raise Error(
            f"comm needs a Kernweld that was built where MPI is installed ({error})"
        ) from None


def version() -> str:
    number = lib.kw_version()
    return f"{number // 10000}.{number // 100 % 100}.{number % 100}"


class Text:
    """A buffer for the library to write into. Unpack `arguments` into the call."""

    def __init__(self, size: int = MESSAGE_SIZE) -> None:
        self.arguments = (ctypes.create_string_buffer(size), size)

    def __str__(self) -> str:
        return self.arguments[0].value.decode(errors="replace")
