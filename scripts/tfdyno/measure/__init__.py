"""The timing protocol, the fingerprint and the measurement format. Standard library only."""
