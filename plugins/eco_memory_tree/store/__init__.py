"""The store: one SQLite file. No SQL stands outside this package."""

from eco_memory_tree.store.database import Store, StoreError
from eco_memory_tree.store.schema import IMPORTANCE_SHIFT, MAX_LENGTH, SEQ_SHIFT
from eco_memory_tree.store.tables import Synced, Tables, Totals

__all__ = ["IMPORTANCE_SHIFT", "MAX_LENGTH", "SEQ_SHIFT", "Store", "StoreError", "Synced", "Tables", "Totals"]
