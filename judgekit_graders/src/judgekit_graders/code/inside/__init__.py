"""What runs inside the sandbox.

It is imported there as a top-level package and imports other libraries only when an item needs
them, because every module that the fork server loads makes each fork slower.
"""
