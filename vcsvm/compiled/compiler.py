"""Print the machine code of one loop, with a C function `entry` that takes each array as an address and a shape.

usage: python -m vcsvm.compiled.compiler MODULE NAME [DTYPE:DIMENSIONS...]
"""

import importlib
import re
import sys
from typing import Any

import numba
import numpy as np
from llvmlite import binding

# Sums may be regrouped, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
loop: Any = numba.njit(forceinline=True, **_OPTIONS)


def _entry(function: Any, kinds: list[str]) -> Any:
    parameters, arguments = dict[str, Any](), []
    for n, (dtype, dimensions) in enumerate(kind.split(":") for kind in kinds):
        if int(dimensions) < 0:
            arguments.append(str(int(dtype)))
            continue
        element, shape = numba.from_dtype(np.dtype(dtype)), [f"a{n}_{axis}" for axis in range(int(dimensions))]
        parameters |= {f"a{n}": numba.types.CPointer(element) if shape else element} | dict.fromkeys(shape, numba.int64)
        arguments.append(f"carray(a{n}, ({', '.join(shape)},))" if shape else f"a{n}")
    call = f"function({', '.join(arguments)})"
    result = call if function.py_func.__annotations__["return"] else f"({call}, 0.0)[1]"
    wrapper = eval(f"lambda {', '.join(parameters)}: {result}", {"function": function, "carray": numba.carray})
    return numba.cfunc(numba.float64(*parameters.values()), **_OPTIONS)(wrapper)


def machine_code(module: str, name: str, *kinds: str) -> bytes:
    entry = _entry(getattr(importlib.import_module(module), name), list(kinds))
    # numba's run-time library will be absent. It is needed only to allocate or to raise, which no loop does.
    text = re.sub(r"(call [^@\n]*)@(numba_|NRT_(?!incref|decref))\w+", r"\1@abort", entry.inspect_llvm())
    code = binding.parse_assembly(text + "\ndeclare void @abort()")
    # Once nothing else can call them, LLVM sees that numba's reference counts are idle, and drops them.
    for part in (part for part in (*code.functions, *code.global_variables) if not part.is_declaration):
        part.linkage = "external" if part.name == entry.native_name else "internal"
    code.get_function(entry.native_name).name = "entry"
    cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    machine = binding.Target.from_triple(code.triple).create_target_machine(cpu, features, opt=3, jit=True)
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(code, passes)
    return machine.emit_object(code)


if __name__ == "__main__":
    sys.stdout.buffer.write(machine_code(*sys.argv[1:]))
