"""Documents, and everything else that reading a long text aloud needs."""
