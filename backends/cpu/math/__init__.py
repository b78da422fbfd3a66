"""The math functions, on f32 and f64 scalars and vectors. docs/accuracy.md has their errors.

Each is straight-line code that treats every lane alike, so a scalar gets the bits that a lane gets.
"""
