"""From files to labelled, split items."""
