"""The choice of processor."""

import torch

from bipole.errors import UserError

DeviceLike = str | torch.device | None


def pick_device(device: DeviceLike = None) -> torch.device:
    """The named device, checked, or the best one present."""
    if device is None or device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"device {str(device)!r} is not available here; try cpu") from error
    return chosen
