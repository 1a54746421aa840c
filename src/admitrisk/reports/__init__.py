"""Pages and charts. A page is built from `page`, `tables` and `charts`, out of counts that passed `suppression`."""
