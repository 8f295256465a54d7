"""The demo. Its template is a link into examples/, which a build turns into a copy."""
