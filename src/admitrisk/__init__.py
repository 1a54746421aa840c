"""Predict hospital admissions and readmissions from EHR extracts and claims."""
