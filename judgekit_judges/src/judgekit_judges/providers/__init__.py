"""Model providers, their prices and batch APIs, and a model as the system under test."""
