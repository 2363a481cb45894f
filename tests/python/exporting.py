"""Calling an exported library through its header, as a foreign program would."""

import ctypes
import re
import subprocess

import numpy as np
import torch

C_TYPES = {
    "double": ctypes.c_double,
    "int": ctypes.c_int,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
}


class StatusError(Exception):
    """Holds the name of a status other than RIDGELINE_OK."""


class Exported:
    """libNAME.a, linked with nothing but the C library."""

    def __init__(self, folder, name):
        self.header = (folder / f"{name}.h").read_text()
        shared = folder / f"{name}.so"
        link = ["cc", "-shared", "-Wl,--no-undefined", f"-Wl,-u,{name}", f"lib{name}.a", "-lm"]
        subprocess.run([*link, "-o", shared], cwd=folder, check=True)
        self._library, self._name = ctypes.CDLL(str(shared)), name
        declaration = self.header.split(f"ridgeline_status {name}(\n")[1].split("void* workspace")[
            0
        ]
        self.parameters = re.findall(r"^ +(.+?) (\w+),(?: /\* (.*) \*/)?$", declaration, re.M)

    def __call__(self, *arguments, sizes=()):
        """Takes the inputs, as tensors, arrays and numbers, and gives the outputs as tensors."""
        sizes = [ctypes.c_int64(it) for it in sizes]
        dtypes = re.findall(r"/\* output \d+: (\w+)", self.header)
        outputs = []
        for position, dtype in enumerate(dtypes):
            shape = (ctypes.c_int64 * 32)()
            rank = self._library[f"{self._name}_output_shape"](position, *sizes, shape)
            if rank < 0:
                raise StatusError("RIDGELINE_BAD_SIZE")
            outputs.append(torch.empty(shape[:rank], dtype=getattr(torch, dtype)))
        values = [*arguments, *outputs]
        assert len(values) + len(sizes) == len(self.parameters), self.parameters
        passed = [
            C_TYPES[kind](it) if kind in C_TYPES else ctypes.c_void_p(_address(it))
            for it, (kind, _, _) in zip(values, self.parameters, strict=False)
        ]
        workspace = ctypes.create_string_buffer(self._library[f"{self._name}_workspace_bytes"](1))
        status = self._library[self._name](
            *passed, *sizes, workspace, ctypes.c_size_t(len(workspace)), None
        )
        if status != 0:
            raise StatusError(re.search(rf"(RIDGELINE_\w+) = {status}\b", self.header)[1])
        return outputs


def _address(array):
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data_ptr()
