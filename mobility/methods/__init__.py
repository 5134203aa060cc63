"""Methods: the interface, the host that fits and runs them, and our own."""
