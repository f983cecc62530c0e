"""One call, whole: prompt, thinking, answer and script."""
