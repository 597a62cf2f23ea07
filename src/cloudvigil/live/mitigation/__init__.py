"""Carrying out mitigation decisions through libvirt, and taking them back."""
