"""Models of what people play when they first meet a game."""
