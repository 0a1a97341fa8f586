"""Runs a case on a subject, in a process of its own, and holds the result against NumPy's."""
