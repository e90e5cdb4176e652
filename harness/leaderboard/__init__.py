"""The benchmark: stored predictions that anyone can score again, their ranks, and the site that shows them."""
