"""The hook client."""
