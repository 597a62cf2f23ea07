"""Saved folders, the names under which models are saved, and safe writing of files."""
