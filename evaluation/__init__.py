"""Comparisons on held-out lists, and their report."""
