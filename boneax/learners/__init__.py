"""Stages that learn from a table of features."""
