"""The exact engine and the equilibrium solvers against pygambit, OpenSpiel and pyAgrum."""
