"""Settings in, a stored run out: connects to servers and runs a method on each problem."""
