"""Python plumbing that all stages share."""
