"""Operands become views, views are classified, a plan is made, the plan is executed."""
