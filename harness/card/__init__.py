"""YAML in, a checked Card out, and errors with file and line."""
