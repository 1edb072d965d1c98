"""What users hold: thin, documented classes that delegate to the layers below."""
