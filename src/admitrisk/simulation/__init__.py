"""A made-up health system with linked EHR and claims."""
