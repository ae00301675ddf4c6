"""Fit models of play to logs."""
