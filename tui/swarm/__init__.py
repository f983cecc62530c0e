"""One problem as it runs: its calls, candidates, lanes and votes."""
