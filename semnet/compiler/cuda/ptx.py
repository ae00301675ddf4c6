"""PTX from an LLVM module. The GPU's driver turns that into machine code, and keeps it."""

from pathlib import Path

import llvmlite.binding as llvm
from llvmlite import ir

from semnet.compiler.native import ENTRY
from semnet.errors import SemnetError
from semnet.extras import require

TARGET = "sm_75"
"""The oldest GPU that CUDA 13 knows. Later ones run its code."""
MATHS = "__nv_"
"""The prefix of the C library's functions in CUDA's libdevice."""
_TRIPLE = "nvptx64-nvidia-cuda"


def assembled(written: ir.Module) -> bytes:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(cpu=TARGET)
    written.triple, written.data_layout = _TRIPLE, str(machine.target_data)
    written.globals[ENTRY].calling_convention = "ptx_kernel"
    module = llvm.parse_assembly(str(written))
    if any(name.startswith(MATHS) for name in written.globals):
        library = llvm.parse_bitcode(_libdevice())
        library.triple, library.data_layout = module.triple, module.data_layout
        for function in library.functions:
            if not function.is_declaration:
                function.linkage = "linkonce_odr"  # Only those that are called are linked.
        module.link_in(library)
    for function in module.functions:
        if not function.is_declaration and function.name != ENTRY:
            function.linkage = "internal"
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    return machine.emit_assembly(module).encode()


def _libdevice() -> bytes:
    finder = require("cuda.pathfinder", extra="cuda", purpose='device="cuda"')
    try:
        return Path(finder.find_bitcode_lib("device")).read_bytes()
    except RuntimeError as error:
        raise SemnetError(
            'CUDA\'s libdevice, which has functions such as log, is missing. Get it with: pip install "semnet[cuda]"'
        ) from error
