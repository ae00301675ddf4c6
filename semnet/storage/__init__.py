"""Solution files, checkpoints, and tables for spreadsheets."""
