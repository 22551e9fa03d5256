"""Whatever is under test, behind three small protocols. Names are parsed here, once."""
