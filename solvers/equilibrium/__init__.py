"""Logit and Nash equilibria of finite games, and the regret of any profile."""
