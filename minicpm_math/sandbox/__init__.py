"""Running model-written scripts where they can do no harm."""
