"""The plain tables, deliveries and the as-of gate."""

from admitrisk.store.delivery import Delivery
from admitrisk.store.gate import Gate
from admitrisk.store.identities import forget
from admitrisk.store.loading import Loading, loading
from admitrisk.store.oddities import unmapped
from admitrisk.store.reading import DEFAULT_STORE, Store
from admitrisk.store.records import Records

__all__ = ["DEFAULT_STORE", "Delivery", "Gate", "Loading", "Records", "Store", "forget", "loading", "unmapped"]
