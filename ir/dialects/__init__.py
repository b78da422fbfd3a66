"""The ops, one module for each MLIR dialect."""
