"""Tables of any columns. A row is judged by its own values, and an incident is a row."""
