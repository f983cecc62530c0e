"""The screens for stored runs: find a proof, compare it with another, grade it, take it away."""
