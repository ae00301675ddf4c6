"""Time every public operation, on small games and on games ten times as large."""
