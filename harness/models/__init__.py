"""Back ends: chat models behind one `chat(request)`, and encoders."""
