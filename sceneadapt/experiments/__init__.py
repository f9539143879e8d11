"""Grids of runs, and the tables that they fill. docs/experiments.md describes the files."""
