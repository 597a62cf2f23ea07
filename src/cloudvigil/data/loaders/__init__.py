"""Loaders for public data sets, each reading the files as their makers ship them."""
