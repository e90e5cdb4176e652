"""The kinds that ask an LLM, with their prompts and the reading of their replies. All build on `systems/asking.py`."""
