"""Bundled games. Each module has `game(**parameters)`, and is written as any user would write it."""
