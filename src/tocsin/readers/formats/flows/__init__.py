"""Flow exports. Each module maps one tool's names, units and codes onto the schema of connections."""
