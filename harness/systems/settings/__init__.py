"""The settings that kinds share, each with what it does."""
