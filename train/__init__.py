"""The commands, as `python -m train.NAME`."""
