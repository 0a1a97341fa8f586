"""Searches a GPU runtime, or any copy function, for copies that it gets wrong."""
