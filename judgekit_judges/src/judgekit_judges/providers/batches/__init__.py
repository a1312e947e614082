"""Calls through the providers' batch APIs: submitted now, collected later into the cache."""
