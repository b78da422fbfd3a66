"""LLVM for calls to the host."""
