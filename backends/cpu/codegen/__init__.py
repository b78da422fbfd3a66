"""LLVM for each op of the loops stage."""
