"""Problem sets, benchmarks, statistics and blind grading."""
