"""Chooses the floating-point type for training."""

import torch


def select_dtype() -> torch.dtype:
    """bfloat16 is three times as fast where the hardware supports it, and many times slower where it does not."""
    if torch.cuda.is_available():
        is_supported = torch.cuda.is_bf16_supported(False)
    else:
        is_supported = any(map(torch.cpu.get_capabilities().get, ("amx_bf16", "avx512_bf16")))
    return torch.bfloat16 if is_supported else torch.float32


def create_autocast_context(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=select_dtype() == torch.bfloat16)
