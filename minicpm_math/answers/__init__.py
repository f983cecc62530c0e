"""Finding a final answer, and deciding exactly whether two answers are equal."""
