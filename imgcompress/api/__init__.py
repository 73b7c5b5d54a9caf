"""The public image functions, their options and their results."""
