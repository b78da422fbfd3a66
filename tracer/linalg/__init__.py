"""Linear algebra, tensor contractions and Fourier transforms on traced values."""
