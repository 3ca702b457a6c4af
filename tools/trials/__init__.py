"""Installs each package as a user would, away from the checkout, and uses it."""
