"""Simulation: each node becomes a rule, each rule takes a route, and a stage of them becomes one kernel."""
