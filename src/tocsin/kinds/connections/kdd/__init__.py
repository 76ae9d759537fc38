"""Connection records as the 41 columns of KDD'99. docs/content.md defines each."""

from tocsin.kinds.connections.kdd.columns import KddColumns

__all__ = ["KddColumns"]
