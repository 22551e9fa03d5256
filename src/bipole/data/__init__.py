"""Published human data. `CREDITS.md` names the source of each table."""
