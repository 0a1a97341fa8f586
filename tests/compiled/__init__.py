"""Tests of memkind.h and the guard."""
