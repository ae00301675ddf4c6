"""Benchmarks on the grid game."""
