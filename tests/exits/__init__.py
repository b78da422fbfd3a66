"""Tests of exits, and a fuzzer of stateful Python that forces exits and breaks."""
