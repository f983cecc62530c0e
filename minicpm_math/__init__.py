"""Small local models that prove olympiad problems and answer contest problems."""

__version__ = "0.1.0"
