"""numba building blocks. They allocate nothing and hold no state."""
