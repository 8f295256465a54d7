"""The only code that knows Heat's private parts. Tests pin each of them."""
