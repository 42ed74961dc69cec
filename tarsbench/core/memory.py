"""Tell a lack of memory from other failures. PyTorch raises a `RuntimeError` for it, in several wordings."""

import re

OUT_OF_MEMORY = "out of memory"
OUT_OF_GPU_MEMORY = f"{OUT_OF_MEMORY} on the GPU; try fewer --jobs, smaller batches or the CPU"

# The allocator's words, the driver's, and those of cuBLAS and cuDNN.
_ON_THE_GPU = re.compile(r"CUDA (error: )?out of memory|CU[A-Z]+_STATUS_\w*ALLOC\w*_FAILED")
_ELSEWHERE = re.compile("out of memory|can't allocate memory")


def lack_of_memory(error: BaseException) -> str | None:
    """The message for a user, if `error` means that memory ran out."""
    text = str(error)
    if isinstance(error, MemoryError):
        return f"{OUT_OF_MEMORY} ({text})" if text else OUT_OF_MEMORY
    if not isinstance(error, RuntimeError):
        return None
    if _ON_THE_GPU.search(text):
        return OUT_OF_GPU_MEMORY
    return OUT_OF_MEMORY if _ELSEWHERE.search(text) else None
