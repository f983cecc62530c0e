"""Example problems."""
