"""The passes, from traced MHLO down to loops over memrefs."""
