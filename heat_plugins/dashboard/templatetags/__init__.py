"""Filters for the panel's templates."""
