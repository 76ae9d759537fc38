"""Schemas, protocols and small tools that every layer shares."""
