"""Tiles, as operations of the structured level. transforms/tiles/ shares their items out among the threads.

They take their shapes and dtypes from the rules of small arrays. Only a kernel that has one imports them.
"""
