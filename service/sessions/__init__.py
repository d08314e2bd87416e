"""Named sessions: ordering, retries, loading and unloading."""
