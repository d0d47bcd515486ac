"""Which device to compute on, and in what precision."""

import torch

from iam_cli.engine.errors import IamError


def choose_device(name: str = "auto") -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        present += [accelerator.type, *(f"{accelerator.type}:{i}" for i in range(torch.accelerator.device_count()))]
    if name.lower() not in present:
        raise IamError(f"There is no device {name!r} on this machine. Pass --device auto or {' or '.join(present)}.")
    return torch.device(name.lower())


def mixed_precision(device: torch.device) -> torch.autocast:
    """bf16 where the hardware computes in it; emulated, it is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16 if native else None, enabled=native)
