"""Events, the journal that stores them, and the run folder."""
