"""The log, checkpoints, the neighbour cache and the lease. The only user of Redis."""
