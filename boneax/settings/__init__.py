"""Every setting, as frozen dataclasses. Nothing here imports JAX, so `--help` answers at once."""
