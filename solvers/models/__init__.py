"""Solution concepts as models to fit."""
