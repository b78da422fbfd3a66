"""What compiled code can call: Python and C functions, NumPy's inner loops, and LAPACK."""
