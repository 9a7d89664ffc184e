"""The passes that give small arrays their place: registers if they can, and else local memory.

They run on the structured level, in the order unroll, copies, promote, renew. Only the last is needed.
"""
