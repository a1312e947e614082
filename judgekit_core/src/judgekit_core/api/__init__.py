"""Everything that a plugin author must read: records, protocols, traits, hooks and errors."""
