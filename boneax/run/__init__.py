"""What the commands do: split, fit, score, compare and write, once for all systems."""
