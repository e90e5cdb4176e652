"""Attribution: the masking engine, the algorithms that explain through it, and the curves that judge them."""

NOTHING = "nothing-to-explain"
"""The flag of a text that no explainer could explain. It is left out of the scores, not counted as the worst."""
