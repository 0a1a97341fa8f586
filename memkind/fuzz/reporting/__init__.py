"""Writes findings for people and programs: the summary, JUnit and reproducers."""
