"""Values, types, ops and the machinery that builds, rewrites, prints and parses them."""
