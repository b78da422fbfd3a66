"""Object files and headers for C programs."""
