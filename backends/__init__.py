"""The back ends: each turns a function and its signature into a `Version` that Python can call."""
