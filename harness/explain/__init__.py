"""Attribution: the masking engine, the algorithms that explain through it, and the curves that judge them."""
