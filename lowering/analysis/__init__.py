"""What passes ask about ops: what they read, what they cost, and what must keep its order."""
