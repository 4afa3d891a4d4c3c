"""Originals, events and recall."""

from compactdiff.store.database import StoreError
from compactdiff.store.store import Store, StoreOrPlace, open_store

__all__ = ["Store", "StoreError", "StoreOrPlace", "open_store"]
