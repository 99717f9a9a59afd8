"""From raw samples to statistics, history and findings."""
