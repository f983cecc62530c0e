"""The swarm, the vote and the lanes, with the roles that they share."""
