"""What runs inside the sandbox.

It is imported there as a top-level package and uses only the standard library, because every
module that the template loads makes each fork slower.
"""
