"""Minimal GPU arrays on the bare CUDA runtime, for machines where no framework sees a GPU."""

import ctypes
import functools
import os
import time
from ctypes import c_int, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

import numpy as np

HOST_TO_DEVICE, DEVICE_TO_DEVICE = 1, 3


@functools.cache
def runtime():
    folder = "" if "CUDASIM" in os.environ else os.environ["TENSORCMP_TOOLCHAIN"] + "/env/lib/"
    return ctypes.CDLL(folder + "libcudart.so.13")


def call(name, *arguments):
    assert getattr(runtime(), name)(*arguments) == 0, name


def make(name, *arguments):
    made = c_void_p()
    call(name, ctypes.byref(made), *arguments)
    return made


def gpu_count():
    count = c_int(0)
    runtime().cudaGetDeviceCount(ctypes.byref(count))
    return count.value


@ctypes.CFUNCTYPE(None, c_void_p)
def dawdle(_):
    time.sleep(0.1)


class Allocation:
    """A copy of a dense array. Its values arrive late, on a stream of its own."""

    def __init__(self, values, gpu=0, pooled=False):
        self.values, self.gpu, size = values, gpu, c_size_t(values.nbytes)
        call("cudaSetDevice", gpu)
        self.pointer = make("cudaMallocAsync", size, None) if pooled else make("cudaMalloc", size)
        self.staged = make("cudaMalloc", size)
        call("cudaMemcpy", self.staged, c_void_p(values.ctypes.data), size, HOST_TO_DEVICE)
        call("cudaDeviceSynchronize")
        self.stream = make("cudaStreamCreateWithFlags", 1)
        if "CUDASIM" not in os.environ:  # The emulator holds work back by itself.
            call("cudaLaunchHostFunc", self.stream, dawdle, None)
        call("cudaMemcpyAsync", self.pointer, self.staged, size, DEVICE_TO_DEVICE, self.stream)
        call("cudaSetDevice", 0)

    def address_of(self, view):
        return self.pointer.value + view.ctypes.data - self.values.ctypes.data


class InterfaceArray:
    """What `view` shows of the allocation's host array, through __cuda_array_interface__."""

    def __init__(self, allocation, view, names_stream=True):
        self.__cuda_array_interface__ = view.__array_interface__ | {
            "data": (allocation.address_of(view), False),
            "stream": allocation.stream.value if names_stream else None,
        }


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p), ("device_type", c_int), ("device_id", c_int), ("ndim", c_int),
        ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16),
        ("shape", c_void_p), ("strides", c_void_p), ("byte_offset", c_uint64),
        ("manager", c_void_p), ("deleter", c_void_p),
    )  # fmt: skip


class DlpackArray:
    """The same through DLPack, for floats."""

    def __init__(self, allocation, view):
        self.allocation = allocation
        self.sizes = np.array([view.shape, np.array(view.strides) // view.itemsize], c_int64)
        self.tensor = ManagedTensor(
            allocation.pointer, 2, allocation.gpu, view.ndim, 2, 8 * view.itemsize, 1,
            self.sizes[0].ctypes.data, self.sizes[1].ctypes.data,
            allocation.address_of(view) - allocation.pointer.value,
        )  # fmt: skip

    def __dlpack_device__(self):
        return 2, self.allocation.gpu

    def __dlpack__(self, stream):
        call("cudaSetDevice", self.allocation.gpu)
        event = make("cudaEventCreate")
        call("cudaEventRecord", event, self.allocation.stream)
        call("cudaStreamWaitEvent", c_void_p(stream), event, 0)
        call("cudaSetDevice", 0)
        new = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
        return new(("PyCapsule_New", ctypes.pythonapi))(
            ctypes.byref(self.tensor), b"dltensor", None
        )
