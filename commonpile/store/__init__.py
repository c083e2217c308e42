"""Content-addressed objects, and the manifests that give them meaning."""
