"""Only forwards to adapter/."""
