"""The declarative base of the types that stand for one object of a MAAS region."""
