"""Results for people and programs: terminal, JSON Lines, CSV and Parquet."""
