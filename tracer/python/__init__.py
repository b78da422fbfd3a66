"""Python as people write it: calls, branches and loops that overloading cannot see."""
