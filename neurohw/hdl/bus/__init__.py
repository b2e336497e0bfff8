"""Samples and results as plain C arrays, which cross a bus in beats."""
