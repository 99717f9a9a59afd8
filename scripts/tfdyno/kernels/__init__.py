"""The 3×3 mean filter. Needs only NumPy and Numba."""

from tfdyno.kernels.dispatch import smooth

__all__ = ["smooth"]
