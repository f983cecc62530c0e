"""Exact checks: a claim written as a typed request, and decided by SymPy or Z3."""
