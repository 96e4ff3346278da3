"""The search for good partitions. It proves nothing, except that some links admit no partition."""
