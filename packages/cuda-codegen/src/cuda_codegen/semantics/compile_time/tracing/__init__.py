"""Finds what a value derives from. Only a kernel that needs more than its own constants imports this."""
