"""Whatever is under test, behind four small protocols. Names are parsed here, once."""
