"""One description of a result, and its renderers."""
