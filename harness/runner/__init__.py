"""Plan a card as jobs, execute them, score the outputs and write the run folder."""
