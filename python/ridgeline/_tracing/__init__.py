"""Turning a Python function into a graph, by calling it on placeholders."""
