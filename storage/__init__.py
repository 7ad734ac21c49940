"""Manifests, locks, and folders that become current by one rename."""
