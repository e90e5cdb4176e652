"""Putting a fitted system to work: `predict` on unlabelled files, and exporting an encoder."""
