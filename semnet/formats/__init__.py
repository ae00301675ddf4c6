"""Games in the formats of other tools."""
