"""Batch experiments on a router: the code that `eval` and `bench` share."""
