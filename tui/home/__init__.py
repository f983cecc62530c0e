"""The first screen: a problem, a profile, the servers and past runs."""
