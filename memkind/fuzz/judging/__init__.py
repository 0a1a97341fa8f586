"""Turns outcomes into findings, holds them against the records and a baseline, and gives a verdict."""
