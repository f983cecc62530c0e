"""Scripted and replayed models behind the protocols of real servers."""
